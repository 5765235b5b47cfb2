-- Equivalent to live.area_power, without the cost of grouping by municipality.
select coalesce(sum(area.meters), 0) as value
from (
    select unnest(meters_reporting) as meters
    from live.partition_power
    where updated_at > now() - interval '1 minute'
) as area
