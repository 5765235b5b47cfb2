-- Return LOCAL_TIMEZONE, for queries that Python does not build, such as dashboard cards and quality checks.
-- The planner inlines the call as a constant.
create or replace function serving.local_timezone() returns text language sql immutable parallel safe
return '{{ local_timezone }}';

-- Return the local date of the timestamp `instant`.
create or replace function access.day_of(instant timestamptz) returns date
language sql immutable parallel safe
return (instant at time zone '{{ local_timezone }}')::date;

-- Return the local dates that overlap [from_at, to_at), each with the index of its first and last
-- quarter-hour since 1970. It is PL/pgSQL because the planner estimates an inlined series at 1,000 rows, and
-- sizes its hash tables accordingly.
create or replace function settlement.dutch_days(from_at timestamptz, to_at timestamptz)
returns table (local_date date, first_quarter integer, last_quarter integer)
language plpgsql immutable parallel safe rows 2 as $function$
declare
    starts_at timestamptz;
    ends_at timestamptz := date_trunc('day', from_at, '{{ local_timezone }}');
begin
    while ends_at < to_at loop
        starts_at := ends_at;
        local_date := starts_at at time zone '{{ local_timezone }}';
        ends_at := (local_date + 1)::timestamp at time zone '{{ local_timezone }}';
        first_quarter := date_part('epoch', starts_at) / 900;
        last_quarter := date_part('epoch', ends_at) / 900 - 1;
        return next;
    end loop;
end;
$function$;
