-- The meter selected by the filter, and its last settled day.
-- Under row security, the index serves a subquery's value but not a bare coalesce.
select
    meter_id,
    max(local_date) as last_date
from marts.agg_meter_daily
where
    meter_id = (
        select coalesce(nullif({{ meter }}, '(first)'), daily.meter_id)
        from marts.agg_meter_daily as daily
        order by daily.meter_id
        limit 1
    )
group by meter_id
