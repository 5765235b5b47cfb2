name: Liander
columns:
  read_at: meterreadingdate
  meter_id: eancodeasn
rows:
  - when: {meternummer: G*}
    columns: {gas_m3: reading1, gas_serial: meternummer}
  - when: {meternummer: "?*"}
    columns:
      import_t1_kwh: reading1
      import_t2_kwh: reading2
      export_t1_kwh: reading3
      export_t2_kwh: reading4
      serial: meternummer
optional_fields: [meter_id, import_t2_kwh, export_t1_kwh, export_t2_kwh]
has_ean_per_fuel: true
has_decimals: true
date_order: day-first
