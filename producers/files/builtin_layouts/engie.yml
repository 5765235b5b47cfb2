# A Dutch spreadsheet saves true as WAAR.
name: ENGIE
columns:
  starts_at: Datum
  meter_id: EAN
rows:
  - {when: {Type: Elektriciteit, Piek: true|waar|1}, columns: {import_t2_kwh: Verbruik}}
  - {when: {Type: Elektriciteit, Piek: false|onwaar|0|}, columns: {import_t1_kwh: Verbruik}}
  - {when: {Type: Teruglevering, Piek: true|waar|1}, columns: {export_t2_kwh: Verbruik}}
  - {when: {Type: Teruglevering, Piek: false|onwaar|0|}, columns: {export_t1_kwh: Verbruik}}
  - {when: {Type: Gas}, columns: {gas_m3: Verbruik}}
optional_fields: [meter_id]
has_ean_per_fuel: true
has_decimals: true
default_interval: 1h
