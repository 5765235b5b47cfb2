select
    release_id,
    period_code,
    dimensions,
    numbers,
    texts
from {{ source('cbs', 'rows') }}
