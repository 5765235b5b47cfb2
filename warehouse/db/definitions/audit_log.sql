-- The audit log, with edits and registrations. Those two are read from raw and not copied to access.log, so
-- that erasing a meter also erases their entries.
create or replace view access.changes as
select
    logged_at as changed_at,
    coalesce(actor, database_login) as actor,
    action,
    subject,
    detail
from access.log
union all
select
    received_at as changed_at,
    edited_by as actor,
    'edit meter' as action,
    meter_id collate "default" as subject,
    concat(starts_at, ' to ', ends_at, ': ', reason) as detail
from raw.meter_usage
where edited_by is not null
union all
select
    received_at as changed_at,
    null as actor,
    'register meters' as action,
    case
        when count(distinct meter_id) = 1 then min(meter_id) collate "default"
        else count(distinct meter_id) || ' meters'
    end as subject,
    null as detail
from raw.meter_registrations
group by load_id, received_at;
