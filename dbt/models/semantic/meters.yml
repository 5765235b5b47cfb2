semantic_models:
  - name: metered_use
    description: Settled meter totals per municipality and Dutch day.
    model: ref('agg_municipality_daily')
    primary_entity: metered_use
    defaults: {agg_time_dimension: local_date}
    entities:
      - {name: municipality, type: foreign, expr: municipality_code}
    dimensions:
      - name: local_date
        type: time
        type_params: {time_granularity: day}
    measures:
      - {name: import_wh, agg: sum}
      - {name: export_wh, agg: sum}
      - {name: gas_dm3, agg: sum}

  - name: municipalities
    description: The names and provinces of the municipalities.
    model: ref('dim_region')
    entities:
      - {name: municipality, type: primary, expr: region_code}
    dimensions:
      - {name: name, type: categorical, expr: region_name}
      - {name: province, type: categorical, expr: province_name}

metrics:
  - name: import_wh
    label: Metered import (Wh)
    description: Electricity that the meters took from the grid, in Wh.
    type: simple
    type_params: {measure: import_wh}
  - name: export_wh
    label: Metered export (Wh)
    description: Electricity that the meters fed into the grid, in Wh.
    type: simple
    type_params: {measure: export_wh}
  - name: gas_dm3
    label: Metered gas (dm³)
    description: Gas that the meters counted, in dm³.
    type: simple
    type_params: {measure: gas_dm3}
