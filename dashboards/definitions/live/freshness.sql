-- A meter's clock may run ahead.
select greatest(round(extract(epoch from now() - max(last_read_at))), 0) as value
from live.partition_power
having max(last_read_at) is not null
