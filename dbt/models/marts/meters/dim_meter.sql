with period as (
    select * from {{ ref('dim_meter_history') }}
    where is_current
)

select
    meter_id,
    coalesce(period.municipality_code, 'unknown') as municipality_code,
    period.dwelling_type,
    period.has_solar,
    period.capacity_kw,
    period.municipality_code is not null as is_registered,
    meter.first_read_at,
    meter.last_read_at
from {{ source('settlement', 'meters') }} as meter
full join period using (meter_id)  -- noqa: ST07
