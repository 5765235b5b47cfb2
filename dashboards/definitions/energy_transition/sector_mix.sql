with selected as (
    select max(year) as year
    from marts.mart_energy_consumption
    where year <= coalesce(nullif({{ to_year }}, 'Latest')::integer, 9999)
)

select
    consumption.year,
    initcap(consumption.sector) as sector,
    consumption.carrier_name as carrier,
    consumption.consumption_pj
from marts.mart_energy_consumption as consumption
inner join selected on consumption.year = selected.year
where {{ carrier }} in ('All', consumption.carrier_name) and consumption.consumption_pj <> 0
order by
    sum(consumption.consumption_pj) over (partition by consumption.sector) desc,
    consumption.carrier_name asc
