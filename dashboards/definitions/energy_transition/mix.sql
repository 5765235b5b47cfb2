select
    year,
    carrier_name as carrier,
    supply_pj
from marts.mart_energy_supply
where
    year between {{ from_year }}::integer and coalesce(nullif({{ to_year }}, 'Latest')::integer, 9999)
    and {{ carrier }} in ('All', carrier_name)
    and supply_pj <> 0
order by year, carrier_name
