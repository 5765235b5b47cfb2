{{ config(materialized='ephemeral') }}

with carrier_values as (

    select
        balance.year,
        balance.balance_item,
        balance.carrier_code,
        balance.value_pj,
        carriers.carrier_name,
        carriers.energy_class,
        carriers.is_top_level
    from {{ ref('fct_energy_balance') }} as balance
    inner join {{ ref('dim_energy_carrier') }} as carriers on balance.carrier_code = carriers.carrier_code
    where carriers.depth <= 1

),

-- A carrier that the seed lacks may be a sibling or a child of the known top-level carriers.
-- CBS's total minus the known carriers is correct in both cases.
remainders as (

    select
        year,
        balance_item,
        sum(case when is_top_level then -value_pj else value_pj end) as value_pj
    from carrier_values
    group by year, balance_item
    having bool_or(not is_top_level)

)

select
    year,
    balance_item,
    carrier_code,
    carrier_name,
    energy_class,
    value_pj
from carrier_values
where is_top_level

union all

select
    year,
    balance_item,
    'unallocated' as carrier_code,
    'Not allocated to a known carrier' as carrier_name,
    'unknown' as energy_class,
    value_pj
from remainders
where abs(value_pj) > {{ get_carrier_tolerance_pj() }}
