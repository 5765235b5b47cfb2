-- Final energy use by sector and carrier, with a subtotal for each sector and a total for each year.
select
    year,
    coalesce(sector, 'all') as sector,
    coalesce(carrier_name, 'all') as carrier,
    sum(consumption_pj) as consumption_pj
from {{ ref('mart_energy_consumption') }}
group by year, rollup (sector, carrier_name)
order by year desc, sum(consumption_pj) desc
