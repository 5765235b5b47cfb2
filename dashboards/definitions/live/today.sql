-- Both days are mapped to today's local time. The repeated DST hour shows the mean of its two occurrences.
with quarters as (
    select
        false as is_today,
        starts_at,
        bool_and(is_settled) as is_settled,
        sum(import_wh) as import_wh
    from serving.area_quarter_hour
    where
        starts_at >= (date_trunc('day', now() at time zone serving.local_timezone()) - interval '7 days')
        at time zone serving.local_timezone()
        and starts_at < (date_trunc('day', now() at time zone serving.local_timezone()) - interval '6 days')
        at time zone serving.local_timezone()
    group by starts_at
    union all
    select
        true as is_today,
        starts_at,
        bool_and(is_settled) as is_settled,
        sum(import_wh) as import_wh
    from serving.area_quarter_hour
    where
        starts_at >= date_trunc('day', now(), serving.local_timezone())
        and starts_at <= now() - interval '15 minutes 15 seconds'
    group by starts_at
),

-- The last settled quarter also starts the live line, so that the two join.
flagged as (
    select
        *,
        not lead(is_settled) over (partition by is_today order by starts_at) as precedes_live
    from quarters
)

select
    (now() at time zone serving.local_timezone())::date
    + (flagged.starts_at at time zone serving.local_timezone())::time as clock_at,
    line.period,
    round(avg(flagged.import_wh) * 4 / 1000, 2) as import_kw
from flagged
cross join
    lateral (
        values
            ('Last week', not flagged.is_today),
            ('Today, settled', flagged.is_today and flagged.is_settled),
            ('Today, live', flagged.is_today and (not flagged.is_settled or flagged.precedes_live))
    ) as line (period, applies)
where line.applies
group by clock_at, line.period
order by clock_at, line.period
