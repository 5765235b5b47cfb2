name: P1 Monitor
columns:
  read_at: TIMESTAMP
  import_t1_kwh: VERBR_KWH_181
  import_t2_kwh: VERBR_KWH_182
  export_t1_kwh: GELVR_KWH_281
  export_t2_kwh: GELVR_KWH_282
  gas_m3: VERBR_GAS_2421
optional_fields: [export_t1_kwh, export_t2_kwh, gas_m3]
zero_is_blank: [gas_m3]
is_read_at_period_end: true
sheets: {e_history_min: 1m, e_history_uur: 1h, e_history_dag: 1d, e_history_maand: 1mo, e_history_jaar: 1y}
has_decimals: true
