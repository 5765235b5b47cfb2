select count(*) as value
from raw.dead_letters
where retried_at is null
