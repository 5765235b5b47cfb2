models:
  - name: mart_electricity_mix
    description: >-
      Net electricity production (84575ENG), one row per month and source, for the months that CBS splits by
      fuel. Any sum of production is safe.
    constraints:
      - {type: primary_key, columns: [month_date, source]}
    data_tests:
      - not_empty_when_loaded: {arguments: {table_id: 84575ENG}}
    columns:
      - name: month_date
        data_type: date
        description: The first day of the month.
      - name: source
        data_type: text
        description: nuclear, coal, oil, natural_gas, other_fuels, biomass, hydro, wind, solar or other.
      - name: is_renewable
        data_type: boolean
        description: True for biomass, hydro, wind and solar.
      - name: production_gwh
        data_type: numeric
        description: Net production, in GWh.
      - name: share_pct
        data_type: numeric
        description: The source's part of the month's net production, in percent.

  - name: mart_gas_balance
    description: The natural gas balance (86103ENG), one row per month.
    constraints:
      - {type: primary_key, columns: [month_date]}
    data_tests:
      - not_empty_when_loaded: {arguments: {table_id: 86103ENG}}
    columns:
      - name: month_date
        data_type: date
        description: The first day of the month.
      - name: production_mln_m3
        data_type: numeric
        description: Gas from Dutch fields, in million m³.
      - name: other_production_mln_m3
        data_type: numeric
        description: Gas from other sources, such as biogas, in million m³.
      - name: pipeline_imports_mln_m3
        data_type: numeric
        description: Imports of gaseous gas, in million m³.
      - name: lng_imports_mln_m3
        data_type: numeric
        description: Imports of liquefied gas, in million m³.
      - name: pipeline_exports_mln_m3
        data_type: numeric
        description: Exports of gaseous gas, in million m³.
      - name: lng_exports_mln_m3
        data_type: numeric
        description: Exports of liquefied gas, in million m³.
      - name: bunkers_mln_m3
        data_type: numeric
        description: Fuel for international shipping, in million m³.
      - name: stock_change_mln_m3
        data_type: numeric
        description: Gas taken from storage, negative while it fills, in million m³.
      - name: consumption_mln_m3
        data_type: numeric
        description: Dutch consumption, in million m³.
      - name: closing_stock_mln_m3
        data_type: numeric
        description: Gas in storage as the month ends (not to be summed), in million m³.

  - name: mart_consumer_prices
    description: >-
      Average consumer prices including VAT (85592ENG), one row per month and fuel. The price cap of 2023 is
      not applied.
    constraints:
      - {type: primary_key, columns: [month_date, fuel]}
    data_tests:
      - not_empty_when_loaded: {arguments: {table_id: 85592ENG}}
    columns:
      - name: month_date
        data_type: date
        description: The first day of the month.
      - name: fuel
        data_type: text
        description: electricity or gas.
      - name: unit
        data_type: text
        description: >-
          What the rates are for: kWh or m3.
      - name: delivery_eur_per_unit
        data_type: numeric
        description: The supplier's variable rate, in euros per unit.
      - name: energy_tax_eur_per_unit
        data_type: numeric
        description: Energy tax, in euros per unit.
      - name: surcharge_eur_per_unit
        data_type: numeric
        description: The sustainable energy surcharge (ODE), in euros per unit. Null since 2023.
      - name: all_in_eur_per_unit
        data_type: numeric
        description: Those three together, in euros per unit.
      - name: transport_eur_per_year
        data_type: numeric
        description: The grid operator's charge, in euros per year.
      - name: fixed_delivery_eur_per_year
        data_type: numeric
        description: The supplier's standing charge, in euros per year.
      - name: tax_refund_eur_per_year
        data_type: numeric
        description: The energy tax refund, in euros per year and negative. Null for gas.
