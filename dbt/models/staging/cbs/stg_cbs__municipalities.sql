select
    release_id,
    municipality_code,
    province_code,
    {{ trim_cbs_text('province_name') }} as province_name
from {{ source('cbs', 'municipalities') }}
