select
    measures.region_code,
    measures.region_name,
    measures.year,
    measures.gas_m3,
    measures.electricity_kwh
from marts.mart_dwelling_energy as measures
left join marts.dim_region as region on measures.region_code = region.region_code
where
    measures.region_level = 'municipality'
    and measures.dwelling_type = 'all'
    and measures.electricity_kwh is not null
    and measures.year <= coalesce(nullif({{ to_year }}, 'Latest')::integer, 9999)
    and {{ region }} in ('Netherlands', region.province_name)
order by measures.year desc
fetch first row with ties
