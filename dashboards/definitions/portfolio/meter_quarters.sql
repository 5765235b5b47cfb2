with selected as (
    {% include "chosen_meter.sql" %}
)

select
    quarters.starts_at at time zone serving.local_timezone() as clock_at,
    initcap(quarters.electricity_quality) as quality,
    quarters.import_wh
from selected
inner join marts.fct_meter_quarter_hour as quarters
    on selected.meter_id = quarters.meter_id and selected.last_date - 7 < quarters.local_date
where quarters.import_wh is not null
order by quarters.starts_at
