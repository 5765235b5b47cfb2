with supply as (

    select
        *,
        {{ get_previous_year_value('value_pj', 'carrier_code') }} as previous_pj
    from {{ ref('int_cbs__top_level_balance') }}
    where balance_item = 'total_supply'

)

select
    year,
    carrier_code,
    carrier_name,
    energy_class,
    value_pj as supply_pj,
    {{ compute_percentage('value_pj - previous_pj', 'previous_pj') }} as yoy_change_pct,
    {{ is_balance_synthetic() }} as is_stand_in
from supply
