-- depends_on: {{ ref('int_meters__published') }}
select
    day.meter_id,
    day.local_date,
    day.municipality_code,
    {{ compute_yoy_columns(aggregate='') }},
    day.import_t1_wh,
    day.import_t2_wh,
    day.export_t1_wh,
    day.export_t2_wh,
    day.quarter_hours,
    day.electricity_quarters,
    day.gas_quarters,
    day.estimated_quarters,
    {{ quality_name('day.electricity_quality') }} as electricity_quality,
    {{ quality_name('day.gas_quality') }} as gas_quality
from {{ join_previous_year(source('settlement', 'meter_days'), 'meter_id') }}
