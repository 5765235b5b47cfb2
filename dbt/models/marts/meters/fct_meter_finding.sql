-- depends_on: {{ ref('int_meters__published') }}
select
    meter_id,
    register,
    read_at,
    value,
    finding,
    reason
from {{ source('settlement', 'findings') }}
