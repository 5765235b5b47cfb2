select
    started_at at time zone serving.local_timezone() as "Started",
    job as "Job",
    status as "Result",
    round(extract(epoch from finished_at - started_at), 1) as "Took (s)",
    started_by as "Started by"
from ops.runs
order by started_at desc
limit 50
