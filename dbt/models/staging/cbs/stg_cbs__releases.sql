select
    release_id,
    table_id,
    title,
    modified_at,
    landed_at,
    dimensions,
    is_stand_in,
    recency
from {{ source('cbs', 'releases') }}
