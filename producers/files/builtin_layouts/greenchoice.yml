name: Greenchoice
columns:
  read_at: OpnameDatum
  import_t1_kwh: StandDal
  import_t2_kwh: StandNormaal
  export_t1_kwh: TerugleveringDal
  export_t2_kwh: TerugleveringNormaal
optional_fields: [import_t1_kwh, import_t2_kwh, export_t1_kwh, export_t2_kwh]
