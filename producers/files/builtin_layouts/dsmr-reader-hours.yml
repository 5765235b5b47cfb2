name: DSMR-reader hours
columns:
  starts_at: Hour Start
  import_t1_kwh: "Electricity 1 (Dutch Users: Low Tariff)|electricity1"
  import_t2_kwh: "Electricity 2 (Dutch Users: Normal Tariff)|electricity2"
  export_t1_kwh: "Electricity 1 Returned (Dutch Users: Low Tariff)|electricity1_returned"
  export_t2_kwh: "Electricity 2 Returned (Dutch Users: Normal Tariff)|electricity2_returned"
  gas_m3: Gas
optional_fields: [import_t1_kwh, import_t2_kwh, export_t1_kwh, export_t2_kwh, gas_m3]
interval: 1h
has_decimals: true
