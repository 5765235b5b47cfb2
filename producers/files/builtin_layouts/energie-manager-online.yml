name: Energie Manager Online
columns:
  starts_at: Vanaf
  ends_at: Tot
  import_t1_kwh: Verbruik laag tarief
  import_t2_kwh: Verbruik hoog tarief
  export_t1_kwh: Teruglevering laag tarief
  export_t2_kwh: Teruglevering hoog tarief
optional_fields: [export_t1_kwh, export_t2_kwh]
has_decimals: true
