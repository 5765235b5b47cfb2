select
    release_id,
    table_id,
    title,
    modified_at,
    landed_at,
    is_stand_in,
    is_current,
    fault
from {{ ref('int_cbs__releases') }}
