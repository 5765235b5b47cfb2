select
    (received_at at time zone serving.local_timezone())::date as local_date,
    topic,
    count(*) as messages
from raw.dead_letters
where received_at >= date_trunc('day', now() - interval '13 days', serving.local_timezone())
group by local_date, topic
order by local_date, topic
