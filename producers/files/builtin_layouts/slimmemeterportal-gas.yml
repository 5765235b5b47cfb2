name: SlimmeMeterPortal gas
columns:
  ends_at: datum_tijd
  gas_m3: levering
excluded_columns: [teruglevering, levering_laag, levering_normaal]
has_decimals: true
default_interval: 1h
