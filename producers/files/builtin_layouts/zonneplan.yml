name: Zonneplan
columns:
  starts_at: DateFrom
  ends_at: DateTo
  import_kwh: ElectricityConsumptionUsageKwh
  export_kwh: ElectricityProductionUsageKwh
  gas_m3: GasUsageKwh
optional_fields: [import_kwh, export_kwh, gas_m3]
misnamed_fields: [gas_m3]
has_decimals: true
