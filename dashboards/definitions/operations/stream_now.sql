select
    max(max_lag_messages) as lag_messages,
    round(sum(events) filter (where starts_at < date_trunc('minute', now())) / 60, 1) as events_per_second
from live.stream_minute
where starts_at >= date_trunc('minute', now()) - interval '1 minute'
