select
    year,
    initcap(sector) as sector,
    sum(consumption_pj) as consumption_pj
from marts.mart_energy_consumption
where
    year between {{ from_year }}::integer and coalesce(nullif({{ to_year }}, 'Latest')::integer, 9999)
    and {{ carrier }} in ('All', carrier_name)
group by year, sector
order by year, sector
