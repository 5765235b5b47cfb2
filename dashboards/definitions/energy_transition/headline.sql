select
    year::text as year_shown,
    round(total_supply_pj, 1) as total_supply_pj,
    round(yoy_change_pct, 1) as yoy_change_pct,
    round(renewable_share_pct, 1) as renewable_share_pct,
    round(fossil_share_pct, 1) as fossil_share_pct
from marts.mart_energy_transition
where year <= coalesce(nullif({{ to_year }}, 'Latest')::integer, 9999)
order by year desc
limit 1
