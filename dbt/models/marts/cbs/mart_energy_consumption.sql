-- CBS first publishes the newest year partially; its few values would look like that year's total.
with complete_years as (

    select year
    from {{ ref('fct_energy_balance') }}
    where carrier_code = 'T001027' and balance_item = 'final_energy_use'

)

select
    balance.year,
    balance.carrier_code,
    sectors.sector_code as sector,
    balance.value_pj as consumption_pj,
    balance.carrier_name,
    {{ is_balance_synthetic() }} as is_stand_in
from {{ ref('int_cbs__top_level_balance') }} as balance
inner join {{ ref('dim_sector') }} as sectors on balance.balance_item = sectors.sector_code
inner join complete_years on balance.year = complete_years.year
where sectors.is_top_level
