-- depends_on: {{ ref('int_meters__published') }}
select
    day.meter_id,
    {{ truncate_to_month('day.local_date') }} as month_date,
    count(*) as days,
    {{ compute_yoy_columns() }},
    sum(day.import_t1_wh)::bigint as import_t1_wh,
    sum(day.import_t2_wh)::bigint as import_t2_wh,
    sum(day.export_t1_wh)::bigint as export_t1_wh,
    sum(day.export_t2_wh)::bigint as export_t2_wh
from {{ join_previous_year(source('settlement', 'meter_days'), 'meter_id') }}
group by 1, 2
