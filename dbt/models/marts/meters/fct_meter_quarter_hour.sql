-- depends_on: {{ ref('int_meters__published') }}
select
    day.meter_id,
    day.starts_at + (quarter.slot - 1) * interval '15 minutes' as starts_at,
    {{ both_tariffs('import', 'quarter.') }} as import_wh,
    {{ both_tariffs('export', 'quarter.') }} as export_wh,
    quarter.gas_dm3,
    {{ quality_name('quarter.electricity_quality') }} as electricity_quality,
    {{ quality_name('quarter.gas_quality') }} as gas_quality,
    quarter.import_t1_wh,
    quarter.import_t2_wh,
    quarter.export_t1_wh,
    quarter.export_t2_wh,
    day.local_date,
    day.municipality_code
from {{ source('settlement', 'meter_quarters') }} as day
cross join lateral {{ unnest_quarters('day') }} as quarter  -- noqa: ST05
where coalesce(quarter.electricity_quality, quarter.gas_quality) is not null
