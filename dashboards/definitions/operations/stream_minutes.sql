-- A minute without ingested events has no row, and is drawn as a throughput of zero.
select
    minutes.starts_at at time zone serving.local_timezone() as minute_at,
    round(coalesce(sum(throughput.events), 0) / 60, 1) as events_per_second,
    max(throughput.max_lag_messages) as lag_messages,
    round(max(throughput.max_latency_seconds)::numeric, 2) as latency_seconds
from
    generate_series(
        date_trunc('minute', now()) - interval '1 hour', now() - interval '1 minute', interval '1 minute'
    ) as minutes (starts_at)
left join live.stream_minute as throughput on minutes.starts_at = throughput.starts_at
group by minutes.starts_at
order by minutes.starts_at
