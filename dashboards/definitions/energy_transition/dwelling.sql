select
    to_char(measures.gas_m3, 'FM999,990') || ' in ' || measures.year as gas,
    to_char(measures.electricity_kwh, 'FM999,990') || ' in ' || measures.year as electricity
from marts.mart_dwelling_energy as measures
left join marts.dim_region as region on measures.region_code = region.region_code
where
    (
        (measures.region_level = 'country' and {{ region }} = 'Netherlands')
        or (measures.region_level = 'province' and region.province_name = {{ region }})
    )
    and measures.year <= coalesce(nullif({{ to_year }}, 'Latest')::integer, 9999)
    and measures.dwelling_type = 'all'
    and measures.electricity_kwh is not null
order by measures.year desc
limit 1
