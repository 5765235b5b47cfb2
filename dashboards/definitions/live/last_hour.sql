-- A minute is included once a meter with a ten-second interval has reported after its end.
with minutes as (
    select
        starts_at,
        sum(import_wh) as import_wh,
        sum(export_wh) as export_wh
    from live.area_minute
    where starts_at between now() - interval '61 minutes' and now() - interval '75 seconds'
    group by starts_at
)

select
    minutes.starts_at at time zone serving.local_timezone() as minute_at,
    flow.direction,
    round(flow.energy_wh * 60 / 1000, 2) as power_kw
from minutes
cross join
    lateral (values ('Taken', minutes.import_wh), ('Fed in', minutes.export_wh))
        as flow (direction, energy_wh)
order by minutes.starts_at
