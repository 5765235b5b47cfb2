models:
  - name: fct_energy_balance
    description: >-
      One row per year, carrier and item of the energy balance (83140ENG) that has a value. Carriers and
      items both include totals; the marts built on it do not.
    constraints:
      - {type: primary_key, columns: [year, carrier_code, balance_item]}
    data_tests:
      - not_empty_when_loaded: {arguments: {table_id: 83140ENG}}
    columns:
      - name: year
        data_type: integer
        description: The calendar year.
      - name: period_code
        data_type: text
        description: The year as in dim_period.
        data_tests:
          - relationships:
              arguments: {to: ref('dim_period'), field: period_code}
      - name: carrier_code
        data_type: text
        description: CBS's code of the energy carrier, as in dim_energy_carrier.
        data_tests:
          - relationships:
              arguments: {to: ref('dim_energy_carrier'), field: carrier_code}
      - name: balance_item
        data_type: text
        description: >-
          The column of the balance, such as total_supply, imports or households: its name in the seed
          cbs_columns, or else the stem of its key.
      - name: sector_code
        data_type: text
        description: The sector, if the item is the final energy use of one.
        data_tests:
          - relationships:
              arguments: {to: ref('dim_sector'), field: sector_code}
      - name: value_pj
        data_type: numeric
        description: The energy, in PJ. It can be negative.

  - name: mart_energy_consumption
    description: >-
      Final energy use, one row per year, top-level carrier and sector. Any sum is safe. A year that CBS has
      published only in part is left out.
    constraints:
      - {type: primary_key, columns: [year, carrier_code, sector]}
    data_tests:
      - not_empty_when_loaded: {arguments: {table_id: 83140ENG}}
      - sums_to_balance_total:
          arguments: {value_column: consumption_pj, balance_item: final_energy_use, tolerance_pj: 4}
    columns:
      - name: year
        data_type: integer
        description: The calendar year.
      - name: carrier_code
        data_type: text
        description: >-
          A top-level carrier of dim_energy_carrier, or `unallocated` for what CBS's total has beyond them.
      - name: sector
        data_type: text
        description: A top-level sector of dim_sector.
        data_tests:
          - accepted_values:
              arguments:
                values: [industry, transport, households, services, agriculture, fishing, other]
      - name: consumption_pj
        data_type: numeric
        description: Final energy use, in PJ. Use as a raw material is not included.
      - name: carrier_name
        data_type: text
        description: The carrier's name.
      - name: is_stand_in
        data_type: boolean
        description: True for the synthetic values that the demo uses when it cannot reach CBS.

  - name: mart_energy_supply
    description: Primary energy supply, one row per year and top-level carrier. Any sum is safe.
    constraints:
      - {type: primary_key, columns: [year, carrier_code]}
    data_tests:
      - sums_to_balance_total:
          arguments: {value_column: supply_pj, balance_item: total_supply, tolerance_pj: 0.45}
    columns:
      - name: year
        data_type: integer
        description: The calendar year.
      - name: carrier_code
        data_type: text
        description: >-
          A top-level carrier of dim_energy_carrier, or `unallocated` for what CBS's total has beyond them.
      - name: carrier_name
        data_type: text
        description: The carrier's name.
      - name: energy_class
        data_type: text
        description: The class of the carrier, as in dim_energy_carrier.
      - name: supply_pj
        data_type: numeric
        description: Supply, in PJ. For electricity it is net imports, and can be negative.
      - name: yoy_change_pct
        data_type: numeric
        description: The year-over-year change, in percent.
      - name: is_stand_in
        data_type: boolean
        description: True for the synthetic values that the demo uses when it cannot reach CBS.

  - name: mart_energy_transition
    description: Primary energy supply and its origin, one row per year.
    constraints:
      - {type: primary_key, columns: [year]}
    data_tests:
      - sums_to_balance_total:
          arguments: {value_column: total_supply_pj, balance_item: total_supply, tolerance_pj: 0}
    columns:
      - name: year
        data_type: integer
        description: The calendar year.
      - name: total_supply_pj
        data_type: numeric
        description: CBS's total supply, in PJ. It gives none before 1960.
      - name: renewable_supply_pj
        data_type: numeric
        description: Renewable supply, in PJ. Null where CBS has no value yet.
      - name: renewable_share_pct
        data_type: numeric
        description: >-
          Renewable supply in percent of total supply. The EU's target measures a share of final use instead.
      - name: yoy_change_pct
        data_type: numeric
        description: The year-over-year change in total supply, in percent.
      - name: fossil_supply_pj
        data_type: numeric
        description: Coal, oil and natural gas, in PJ.
      - name: fossil_share_pct
        data_type: numeric
        description: Fossil supply in percent of total supply.
      - name: nuclear_supply_pj
        data_type: numeric
        description: Nuclear supply, in PJ.
      - name: period_status
        data_type: text
        description: >-
          Voorlopig, NaderVoorlopig or Definitief (provisional, revised provisional, final), if CBS says.
      - name: is_stand_in
        data_type: boolean
        description: True for the synthetic values that the demo uses when it cannot reach CBS.

  - name: mart_energy_trends
    description: Final energy use of all carriers together, one row per year and top-level sector.
    constraints:
      - {type: primary_key, columns: [year, sector]}
    columns:
      - name: year
        data_type: integer
        description: The calendar year.
      - name: sector
        data_type: text
        description: A top-level sector of dim_sector.
      - name: consumption_pj
        data_type: numeric
        description: Final energy use, in PJ.
      - name: share_pct
        data_type: numeric
        description: The sector's part of the year's final energy use, in percent.
      - name: yoy_change_pj
        data_type: numeric
        description: The year-over-year change, in PJ.
      - name: yoy_change_pct
        data_type: numeric
        description: The year-over-year change, in percent.
      - name: is_stand_in
        data_type: boolean
        description: True for the synthetic values that the demo uses when it cannot reach CBS.
