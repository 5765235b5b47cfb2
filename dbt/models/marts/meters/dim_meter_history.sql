-- depends_on: {{ ref('int_meters__published') }}
select
    meter_id,
    valid_from,
    valid_to,
    {{ local_date('now()') }} between valid_from and valid_to - 1 as is_current,
    municipality_code,
    dwelling_type,
    has_solar,
    capacity_kw
from {{ source('settlement', 'register_periods') }}
