-- CBS's averages are weighted by metered households, so that both series have the same mix of municipalities.
with latest as (
    select area.*
    from marts.mart_cbs_comparison as area
    left join live.municipalities as lookup on area.municipality_code = lookup.municipality_code
    where
        {{ municipality }} in ('All', lookup.municipality_name, area.municipality_code)
        and area.cbs_average is not null
    -- The newest year that is nearly complete, or else the best covered.
    order by least(max(area.days) over (partition by area.year), 330) desc, area.year desc
    fetch first row with ties
),

bars as (
    select
        dwelling_type,
        fuel,
        case
            when bool_and(is_estimate) then 'Our homes, scaled up'
            when bool_or(is_estimate) then 'Our homes, partly scaled up'
            else 'Our homes'
        end as our_label,
        round(sum(our_average * homes) / sum(homes)) as our_average,
        round(sum(cbs_average * homes) / sum(homes)) as cbs_average
    from latest
    group by dwelling_type, fuel
)

select
    initcap(replace(bars.dwelling_type, '_', '-')) as dwelling,
    side.whose,
    max(side.average) filter (where bars.fuel = 'electricity') as electricity_kwh,
    max(side.average) filter (where bars.fuel = 'gas') as gas_m3
from bars
cross join
    lateral (values (bars.our_label, bars.our_average), ('CBS average', bars.cbs_average))
        as side (whose, average)
group by bars.dwelling_type, side.whose
order by bars.dwelling_type asc, side.whose desc
