select
    year,
    round(renewable_share_pct, 1) as renewable_share_pct
from marts.mart_energy_transition
where
    year between {{ from_year }}::integer and coalesce(nullif({{ to_year }}, 'Latest')::integer, 9999)
    and renewable_share_pct is not null
order by year
