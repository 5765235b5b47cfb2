with selected as (
    {% include "chosen_meter.sql" %}
)

select
    days.local_date,
    round(days.import_wh / 1000.0, 3) as import_kwh,
    initcap(days.electricity_quality) as electricity_quality,
    round(days.gas_dm3 / 1000.0, 3) as gas_m3,
    initcap(days.gas_quality) as gas_quality
from selected
inner join
    marts.agg_meter_daily as days
    on selected.meter_id = days.meter_id and selected.last_date - 366 < days.local_date
order by days.local_date
