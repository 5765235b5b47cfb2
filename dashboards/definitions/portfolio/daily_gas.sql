select
    area.local_date,
    'Natural gas' as fuel,
    round(sum(area.gas_dm3) / 1000, 1) as gas_m3
from marts.agg_municipality_daily as area
left join live.municipalities as lookup on area.municipality_code = lookup.municipality_code
where
    {{ municipality }} in ('All', lookup.municipality_name, area.municipality_code)
    and area.local_date
    > (select max(days.local_date) from marts.agg_municipality_daily as days)
    - least({{ days }}, 900)::integer
group by area.local_date
order by area.local_date
