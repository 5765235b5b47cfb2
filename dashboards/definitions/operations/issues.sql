select
    replace(issue, '_', ' ') as issue,
    count(*) as meters
from marts.mart_meter_attention
group by issue
order by meters desc
