-- Only a batch's first round claims loads, or a busy stream would keep the batch going for ever.
select
    load_id,
    events,
    first_at,
    last_at,
    now() as claimed_at
from {{ source('raw', 'pending_loads') }}
where
    {{ var('is_first_round', true) }}
    and load_id not in (select claimed.load_id from {{ source('settlement', 'claimed_loads') }} as claimed)
