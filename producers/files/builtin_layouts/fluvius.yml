# Night is the low tariff. Gas comes twice, in m³ and in kWh. A meter of one tariff has Actief registers.
name: Fluvius
columns:
  starts_at: [Van datum|From (date), Van tijdstip|Van tijd|From (time)]
  ends_at: [Tot datum|Until (date)|To (date), Tot tijdstip|Tot tijd|Until (time)|To (time)]
  meter_id: EAN|EAN-code
rows:
  - when: {Register: Afname Nacht|Afname Actief|Offtake Night|Offtake Active, Eenheid|Unit: kWh}
    columns: {import_t1_kwh: Volume}
  - when: {Register: Afname Dag|Offtake Day, Eenheid|Unit: kWh}
    columns: {import_t2_kwh: Volume}
  - when: {Register: Injectie Nacht|Injectie Actief|Injection Night|Injection Active, Eenheid|Unit: kWh}
    columns: {export_t1_kwh: Volume}
  - when: {Register: Injectie Dag|Injection Day, Eenheid|Unit: kWh}
    columns: {export_t2_kwh: Volume}
  - when: {Register: Afname|Offtake, Eenheid|Unit: m³}
    columns: {gas_m3: Volume}
  - when: {Register: Afname|Offtake, Eenheid|Unit: kWh}
    columns: {gas_kwh: Volume}
  # Reactive energy and peak power.
  - when: {Eenheid|Unit: kVArh|kW}
optional_fields: [meter_id]
has_ean_per_fuel: true
has_decimals: true
date_order: day-first
