with supply as (

    select
        balance.year,
        max(balance.period_code) as period_code,
        sum(balance.value_pj) filter (where carriers.depth = 0) as total_supply_pj,
        sum(balance.value_pj) filter (where carriers.is_top_level and carriers.energy_class = 'renewable')
            as renewable_supply_pj,
        sum(balance.value_pj) filter (where carriers.is_top_level and carriers.energy_class = 'fossil')
            as fossil_supply_pj,
        sum(balance.value_pj) filter (where carriers.energy_class = 'nuclear') as nuclear_supply_pj
    from {{ ref('fct_energy_balance') }} as balance
    inner join {{ ref('dim_energy_carrier') }} as carriers on balance.carrier_code = carriers.carrier_code
    where balance.balance_item = 'total_supply'
    group by balance.year

),

compared as (

    select
        *,
        {{ get_previous_year_value('total_supply_pj') }} as previous_pj
    from supply

)

select
    compared.year,
    compared.total_supply_pj,
    compared.renewable_supply_pj,
    {{ compute_percentage('compared.renewable_supply_pj', 'compared.total_supply_pj') }}
        as renewable_share_pct,
    {{ compute_percentage('compared.total_supply_pj - compared.previous_pj', 'compared.previous_pj') }}
        as yoy_change_pct,
    compared.fossil_supply_pj,
    {{ compute_percentage('compared.fossil_supply_pj', 'compared.total_supply_pj') }} as fossil_share_pct,
    compared.nuclear_supply_pj,
    periods.status as period_status,
    {{ is_balance_synthetic() }} as is_stand_in
from compared
left join
    {{ ref('dim_cbs_code') }} as periods
    on periods.table_id = '83140ENG' and compared.period_code = periods.code
