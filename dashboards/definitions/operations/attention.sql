select
    meter_id as "Meter",
    replace(issue, '_', ' ') as "Issue",
    last_at at time zone serving.local_timezone() as "Last seen",
    occurrences as "Times",
    detail as "Detail"
from marts.mart_meter_attention
order by severity asc, last_at desc, meter_id asc
limit 100
