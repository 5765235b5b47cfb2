-- Equivalent to live.area_power, without the cost of grouping by municipality.
select round(sum(area.power_w) / 1000, case when sum(area.power_w) < 10000 then 2 else 1 end) as value
from (
    select unnest(export_w) as power_w
    from live.partition_power
    where updated_at > now() - interval '1 minute'
) as area
