{{ config(materialized='ephemeral') }}

{#- CBS leaves a part blank if it is nil, so a blank is a gap only if the parts miss their total. -#}
{%- set electricity_sources = [
    'nuclear', 'coal', 'oil', 'natural_gas', 'other_fuels', 'other', 'biomass', 'hydro', 'wind', 'solar',
] %}

with electricity_cells as (

    select
        bindings.release_id,
        balance.period_code,
        balance.dimensions,
        bindings.measure_keys ->> source_name as measure_key,
        balance.numbers[(bindings.positions ->> source_name)::integer] as value,
        balance.numbers[(bindings.positions ->> 'net_production')::integer]
        - sum(balance.numbers[(bindings.positions ->> source_name)::integer])
            over (partition by bindings.release_id, balance.period_code) as remainder_gwh
    from {{ ref('int_cbs__bindings') }} as bindings
    inner join {{ ref('stg_cbs__rows') }} as balance on bindings.release_id = balance.release_id
    cross join unnest(array['{{ electricity_sources | join("', '") }}']) as source_name  -- noqa: LT05
    where
        bindings.table_id = '84575ENG'
        and balance.period_code like '____MM__'
        and balance.numbers[(bindings.positions ->> 'coal')::integer] is not null

),

top_level_carriers as (

    select carrier_code from {{ ref('energy_carriers') }}
    where parent_code = 'T001027'

),

balance_items as (

    select 'total_supply' as measure_name

    union all

    select sector_code as measure_name from {{ ref('energy_sectors') }}
    where parent_code is null

),

balance_years as materialized (

    select
        bindings.release_id,
        balance.period_code,
        bindings.measure_keys ->> balance_items.measure_name as measure_key,
        jsonb_object_agg(cell.carrier_code, cell.value) as values_by_carrier,
        sum(cell.value) filter (where cell.carrier_code = 'T001027')
        - coalesce(sum(cell.value) filter (where carriers.parent_code = 'T001027'), 0) as remainder_pj,
        coalesce(sum(cell.value) filter (where carriers.carrier_code is null), 0) as unclassified_pj
    from {{ ref('int_cbs__bindings') }} as bindings
    inner join {{ ref('stg_cbs__rows') }} as balance on bindings.release_id = balance.release_id
    cross join balance_items
    cross join
        lateral (
            values (
                balance.dimensions ->> 'EnergyCommodities',
                balance.numbers[(bindings.positions ->> balance_items.measure_name)::integer]
            )
        ) as cell (carrier_code, value)
    left join {{ ref('energy_carriers') }} as carriers on cell.carrier_code = carriers.carrier_code
    where
        bindings.table_id = '83140ENG'
        and balance.period_code like '____JJ00'
        and cell.carrier_code is not null
        and coalesce(carriers.parent_code, 'T001027') = 'T001027'
    group by bindings.release_id, balance.period_code, measure_key
    -- CBS first publishes the newest year partially, without final use.
    having
        bool_or(
            cell.carrier_code = 'T001027'
            and balance.numbers[(bindings.positions ->> 'final_energy_use')::integer] is not null
        )

),

adjacent_years as (

    select
        *,
        lag(values_by_carrier) over same_measure as previous_values,
        lead(values_by_carrier) over same_measure as next_values
    from balance_years
    window same_measure as (partition by release_id, measure_key order by period_code)

)

select
    release_id,
    period_code,
    dimensions,
    measure_key
from electricity_cells
-- Each figure is rounded to 1 GWh. The largest remainder in CBS's months since 2015 is 2 GWh.
where value is null and abs(remainder_gwh) > 3

union all

select
    years.release_id,
    years.period_code,
    jsonb_build_object('EnergyCommodities', carriers.carrier_code) as dimensions,
    case when years.values_by_carrier ? carriers.carrier_code then years.measure_key end as measure_key
from adjacent_years as years
cross join top_level_carriers as carriers
where
    years.values_by_carrier ->> carriers.carrier_code is null
    and least(abs(years.remainder_pj), abs(years.remainder_pj - years.unclassified_pj))
    > {{ get_carrier_tolerance_pj() }}
    -- A carrier that is blank in the adjacent years too, or is not in the code list, is no cause.
    and (
        coalesce(years.previous_values ->> carriers.carrier_code, years.next_values ->> carriers.carrier_code)
        is not null
        or not years.values_by_carrier ? carriers.carrier_code and exists (
            select from {{ source('cbs', 'codes') }} as codes
            where
                codes.release_id = years.release_id
                and codes.dimension_key = 'EnergyCommodities'
                and codes.code = carriers.carrier_code
        )
    )
