select
    replace(check_name, '_', ' ') as "Check",
    status as "Result",
    failures as "Failures",
    checked_at at time zone serving.local_timezone() as "Checked"
from ops.latest_checks
order by array_position(array['fail', 'warn', 'skipped', 'pass'], status), check_name
limit 1000
