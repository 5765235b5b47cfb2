select to_char(measures.capacity_kwp / 1000, 'FM999,999,990') || ' in ' || measures.year as value
from marts.mart_solar_capacity as measures
left join marts.dim_region as region on measures.region_code = region.region_code
where
    (
        (measures.region_level = 'country' and {{ region }} = 'Netherlands')
        or (measures.region_level = 'province' and region.province_name = {{ region }})
    )
    and measures.year <= coalesce(nullif({{ to_year }}, 'Latest')::integer, 9999)
    and measures.capacity_kwp is not null
order by measures.year desc
limit 1
