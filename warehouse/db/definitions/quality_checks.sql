-- The results of the most recent run of the quality checks.
create or replace view ops.latest_checks as
select
    run_id,
    checked_at,
    check_name,
    category,
    relation,
    status,
    failures,
    detail
from ops.check_results
where run_id = (select max(newest.run_id) from ops.check_results as newest);
