with days as (
    select
        sum(area.meters) as meters,
        sum(area.import_wh) as import_wh,
        sum(area.export_wh) as export_wh,
        sum(area.gas_dm3) as gas_dm3
    from marts.agg_municipality_daily as area
    left join live.municipalities as lookup on area.municipality_code = lookup.municipality_code
    where
        {{ municipality }} in ('All', lookup.municipality_name, area.municipality_code)
        and area.local_date
        > (select max(days.local_date) from marts.agg_municipality_daily as days)
        - least({{ days }}, 36500)::integer
    group by area.local_date
)

select
    max(meters) as meters,
    round(sum(import_wh) / 1000) as import_kwh,
    round(sum(export_wh) / 1000) as export_kwh,
    round(sum(gas_dm3) / 1000) as gas_m3
from days
