select
    area.local_date,
    flow.direction,
    round(sum(flow.energy_wh) / 1000, 1) as energy_kwh
from marts.agg_municipality_daily as area
left join live.municipalities as lookup on area.municipality_code = lookup.municipality_code
cross join
    lateral (values ('Taken', area.import_wh), ('Fed in', area.export_wh)) as flow (direction, energy_wh)
where
    {{ municipality }} in ('All', lookup.municipality_name, area.municipality_code)
    and area.local_date
    > (select max(days.local_date) from marts.agg_municipality_daily as days)
    - least({{ days }}, 900)::integer
group by area.local_date, flow.direction
order by area.local_date asc, flow.direction desc
