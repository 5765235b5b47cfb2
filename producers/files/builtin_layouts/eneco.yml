# A row has the registers at the start of its day, and the use during it.
name: Eneco
columns:
  read_at: Datum
  import_t1_kwh: Meterstand laagtarief (El 1)
  import_t2_kwh: Meterstand hoogtarief (El 2)
  export_t1_kwh: Meterstand laagtarief (El 3)
  export_t2_kwh: Meterstand hoogtarief (El 4)
  gas_m3: Meterstand
use_columns:
  import_t1_kwh: Verbruik laag tarief
  import_t2_kwh: Verbruik hoog tarief
  export_t1_kwh: Teruglevering laag tarief
  export_t2_kwh: Teruglevering hoog tarief
  gas_m3: Verbruik
optional_fields: [import_t1_kwh, import_t2_kwh, export_t1_kwh, export_t2_kwh, gas_m3]
marker_columns: ["Geschat?", Meterstand laagtarief (El 1)]
