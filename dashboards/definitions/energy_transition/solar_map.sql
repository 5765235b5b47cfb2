-- PV99 holds the panels that CBS cannot assign to a province.
select
    region_code,
    region_name,
    year,
    round(capacity_kwp / 1000) as capacity_mwp
from marts.mart_solar_capacity
where
    region_level = 'province' and region_code <> 'PV99'
    and capacity_kwp is not null
    and year <= coalesce(nullif({{ to_year }}, 'Latest')::integer, 9999)
order by year desc
fetch first row with ties
