semantic_models:
  - name: national_supply
    description: CBS's published yearly totals of primary energy supply.
    model: ref('mart_energy_transition')
    primary_entity: national_supply
    defaults: &by_year {agg_time_dimension: year_date}
    dimensions:
      - &year
        name: year_date
        type: time
        expr: make_date(year, 1, 1)
        type_params: {time_granularity: year}
      - {name: is_complete, type: categorical, expr: renewable_share_pct is not null}
    measures:
      - {name: total_supply_pj, agg: sum}
      - {name: renewable_supply_pj, agg: sum}
      - {name: fossil_supply_pj, agg: sum}

  - name: carrier_supply
    description: Primary energy supply per year and top-level carrier.
    model: ref('mart_energy_supply')
    primary_entity: carrier_supply
    defaults: *by_year
    entities:
      - {name: carrier, type: foreign, expr: carrier_code}
    dimensions: [*year]
    measures:
      - {name: supply_pj, agg: sum}

  - name: final_consumption
    description: Final energy use per year, top-level carrier and sector.
    model: ref('mart_energy_consumption')
    primary_entity: final_consumption
    defaults: *by_year
    entities:
      - {name: carrier, type: foreign, expr: carrier_code}
      - {name: sector, type: foreign}
    dimensions: [*year]
    measures:
      - {name: consumption_pj, agg: sum}

  - name: carriers
    description: The names and classes of the energy carriers.
    model: ref('dim_energy_carrier')
    entities:
      - {name: carrier, type: primary, expr: carrier_code}
    dimensions:
      - {name: name, type: categorical, expr: carrier_name}
      - {name: energy_class, type: categorical}

metrics:
  - name: total_supply_pj
    label: Total supply (PJ)
    description: Total primary energy supply, in PJ.
    type: simple
    type_params: {measure: total_supply_pj}
  - name: renewable_supply_pj
    label: Renewable supply (PJ)
    description: Renewable primary energy supply, in PJ.
    type: simple
    type_params: {measure: renewable_supply_pj}
  - name: fossil_supply_pj
    label: Fossil supply (PJ)
    description: Supply of coal, oil and natural gas, in PJ.
    type: simple
    type_params: {measure: fossil_supply_pj}
  - name: carrier_supply_pj
    label: Supply by carrier (PJ)
    description: Primary energy supply that can be split by carrier, in PJ.
    type: simple
    type_params: {measure: supply_pj}
  - name: consumption_pj
    label: Final energy use (PJ)
    description: Final energy use, in PJ.
    type: simple
    type_params: {measure: consumption_pj}
  - name: renewable_share_pct
    label: Renewable share (%)
    description: Renewable supply in percent of total supply.
    type: derived
    type_params:
      expr: round(100 * renewable / nullif(total, 0), 2)
      metrics:
        - name: renewable_supply_pj
          alias: renewable
          # A year that lacks one of the two must not dilute a share over several years.
          filter: &both_known "{{ Dimension('national_supply__is_complete') }}"
        - {name: total_supply_pj, alias: total, filter: *both_known}
  - name: supply_change_pct
    label: Change in supply (%)
    description: The year-over-year change in total supply, in percent.
    type: derived
    type_params:
      expr: &change round(100 * (this_year - last_year) / nullif(abs(last_year), 0), 2)
      metrics:
        - {name: total_supply_pj, alias: this_year}
        - {name: total_supply_pj, alias: last_year, offset_window: 1 year}
  - name: consumption_change_pct
    label: Change in final use (%)
    description: The year-over-year change in final energy use, in percent.
    type: derived
    type_params:
      expr: *change
      metrics:
        - {name: consumption_pj, alias: this_year}
        - {name: consumption_pj, alias: last_year, offset_window: 1 year}
