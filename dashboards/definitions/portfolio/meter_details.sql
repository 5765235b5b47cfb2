with selected as (
    {% include "chosen_meter.sql" %}
)

select
    selected.meter_id as "Meter",
    coalesce(lookup.municipality_name, period.municipality_code, 'not registered') as "Municipality",
    nullif(period.valid_from, '-infinity') as "Since",
    period.dwelling_type as "Dwelling",
    case period.has_solar when true then 'yes' when false then 'no' end as "Solar panels",
    period.capacity_kw as "Capacity (kW)",
    selected.last_date as "Last settled day"
from selected
left join marts.dim_meter_history as period on selected.meter_id = period.meter_id
left join live.municipalities as lookup on period.municipality_code = lookup.municipality_code
order by period.valid_from desc
