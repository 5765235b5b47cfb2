name: HomeWizard
columns:
  read_at: time
  import_t1_kwh: Import T1 kWh|Electricity imported T1
  import_t2_kwh: Import T2 kWh|Electricity imported T2
  export_t1_kwh: Export T1 kWh|Electricity exported T1
  export_t2_kwh: Export T2 kWh|Electricity exported T2
  import_kwh: Import kWh
  export_kwh: Export kWh
  gas_m3: Total gas used
optional_fields: [import_t1_kwh, import_t2_kwh, export_t1_kwh, export_t2_kwh, import_kwh, export_kwh, gas_m3]
has_decimals: true
