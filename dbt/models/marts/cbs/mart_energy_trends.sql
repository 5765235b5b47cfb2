-- CBS's published totals over the carriers, which can differ from the sum of rounded parts.
with consumption as (

    select
        balance.year,
        sectors.sector_code as sector,
        balance.value_pj as consumption_pj,
        totals.value_pj as total_pj
    from {{ ref('fct_energy_balance') }} as balance
    inner join {{ ref('dim_sector') }} as sectors on balance.sector_code = sectors.sector_code
    inner join {{ ref('fct_energy_balance') }} as totals
        on balance.year = totals.year and balance.carrier_code = totals.carrier_code
    where
        balance.carrier_code = 'T001027' and sectors.is_top_level and totals.balance_item = 'final_energy_use'

),

compared as (

    select
        *,
        {{ get_previous_year_value('consumption_pj', 'sector') }} as previous_pj
    from consumption

)

select
    year,
    sector,
    consumption_pj,
    {{ compute_percentage('consumption_pj', 'total_pj') }} as share_pct,
    consumption_pj - previous_pj as yoy_change_pj,
    {{ compute_percentage('consumption_pj - previous_pj', 'previous_pj') }} as yoy_change_pct,
    {{ is_balance_synthetic() }} as is_stand_in
from compared
