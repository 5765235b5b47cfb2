name: SlimmeMeterPortal
columns:
  ends_at: datum_tijd
  import_t1_kwh: levering_laag
  import_t2_kwh: levering_normaal
  export_t1_kwh: teruglevering_laag
  export_t2_kwh: teruglevering_normaal
optional_fields: [export_t1_kwh, export_t2_kwh]
has_decimals: true
default_interval: 15m
