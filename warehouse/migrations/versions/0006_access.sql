-- Nothing here names a role: those belong to the cluster, and warehouse/access makes them and their grants
-- after every migration. So a dump can be restored under any name, on any server.
create schema access;

-- A role's name starts with its database's, shortened to leave room for the rest.
create function access.role_name(purpose text) returns text language sql stable parallel safe
return case
    when octet_length(current_database()) <= 30 then current_database()::text
    else
        left(regexp_replace(current_database(), '[^ -~]', '', 'g'), 21) || '_'
        || left(md5(current_database()), 8)
end || '_' || purpose;

-- Null if there is no such role.
create function access.role_id(purpose text) returns regrole language sql stable parallel safe
return to_regrole(quote_ident(access.role_name(purpose)));

-- The services' passwords, which only the owner reads: that is how one URL serves every host.
create table access.logins (
    role_name text primary key,
    password text not null
);

create table access.users (
    user_name text primary key,
    -- Null for an operator, who reads everything.
    municipality_codes text[],
    added_at timestamptz not null default now()
);

create view access.own_municipalities with (security_barrier) as
select unnest(municipality_codes) as municipality_code
from access.users
where access.role_name('user_' || user_name) = current_user;

create table access.log (
    id bigint generated always as identity primary key,
    logged_at timestamptz not null default now(),
    database_login text not null default session_user,
    -- The account and host on which the command ran.
    actor text,
    action text not null,
    subject text not null,
    detail text
);

-- Edits and registrations are their own record, which is erased together with a forgotten meter.
create index on raw.meter_usage (received_at) where edited_by is not null;
create view access.changes as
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

-- Whom each relation that dbt has built is for, kept so that grants can be made again without dbt.
create table access.audiences (
    relation text primary key,
    audience text not null
);

-- Bring one role's privileges on a relation to exactly these. It writes only where they differ.
create function access.set_privileges(relation regclass, purpose text, wanted text[]) returns void
language plpgsql as $$
declare
    holder regrole := access.role_id(purpose);
    held text[] := array(
        select lower(privilege_type) from pg_class, aclexplode(relacl)
        where oid = relation and grantee = holder
    );
begin
    if holder is null or (held @> wanted and wanted @> held) then
        return;
    end if;
    execute format('revoke all on %s from %s', relation, holder);
    if wanted <> '{}' then
        execute format('grant %s on %s to %s', array_to_string(wanted, ', '), relation, holder);
    end if;
end;
$$;

create function access.column_names(relation regclass) returns text[] language sql stable
return array(
    select attname::text from pg_attribute
    where attrelid = relation and attnum > 0 and not attisdropped
);

-- The first and last Dutch day that a row is about, as SQL. Null if no column tells.
create function access.days_of(relation regclass, out first_day text, out last_day text)
language sql stable as $$
    select format(first_sql, relation), format(last_sql, relation)
    from (
        values
        (1, '{local_date}', '%s.local_date', '%s.local_date'),
        (2, '{starts_at}', 'access.day_of(%s.starts_at)', 'access.day_of(%s.starts_at)'),
        (3, '{read_at}', 'access.day_of(%s.read_at)', 'access.day_of(%s.read_at)'),
        (4, '{first_date,last_date}', '%s.first_date', '%s.last_date'),
        (5, '{first_at,last_at}', 'access.day_of(%s.first_at)', 'access.day_of(%s.last_at)'),
        (6, '{month_date}', '%s.month_date', '(%s.month_date + interval ''1 month -1 day'')'),
        (7, '{year}', 'make_date(%s.year::integer, 1, 1)', 'make_date(%s.year::integer, 12, 31)')
    ) as kinds (rank, needed, first_sql, last_sql)
    where access.column_names(relation) @> needed::text[]
    order by rank
    limit 1
$$;

create function access.day_of(instant timestamptz) returns date language sql immutable parallel safe
return (instant at time zone 'Europe/Amsterdam')::date;

-- The condition under which an analyst sees a row: all the days that it is about, or else today, fall in
-- the time that its meter was in their municipalities. The register's periods are the test for the rest.
create function access.row_rule(relation regclass) returns text language plpgsql stable as $$
declare
    is_own constant text := 'municipality_code in (table access.own_municipalities)';
    has_area boolean := 'municipality_code' = any(access.column_names(relation));
begin
    if relation = 'settlement.register_periods'::regclass then
        return is_own;
    end if;
    return format(
        '%s and (
            select range_agg(daterange(period.valid_from, period.valid_to))
            from settlement.register_periods as period
            where period.meter_id = %s.meter_id::text collate "C" and period.%s
        ) @> daterange(
            coalesce(%s::date, access.day_of(now())), coalesce(%s::date, access.day_of(now())), ''[]''
        )',
        case when has_area then is_own else 'true' end, relation, is_own,
        coalesce((access.days_of(relation)).first_day, 'null'),
        coalesce((access.days_of(relation)).last_day, 'null')
    );
end;
$$;

-- Make a relation show analysts their own rows only. It takes no lock where that is so already.
create function access.restrict_rows(relation regclass) returns void language plpgsql as $$
declare
    found_as pg_class := (select pg_class from pg_class where oid = relation);
    rule text;
    policy_name text;
    outdated text;
begin
    if found_as.relkind = 'v' then
        -- A view otherwise reads with its owner's rights, to whom no policy applies.
        if not exists (
            select from pg_options_to_table(found_as.reloptions)
            where option_name = 'security_invoker' and option_value in ('true', 'on')
        ) then
            execute format('alter view %s set (security_invoker = true)', relation);
        end if;
        return;
    end if;
    if found_as.relkind = 'm' or not 'meter_id' = any(access.column_names(relation)) then
        raise exception '% cannot be limited by municipality: make it a view, or a table with meter_id',
            relation;
    end if;
    rule := access.row_rule(relation);
    policy_name := 'own_municipalities_' || left(md5(rule), 8);
    if not found_as.relrowsecurity then
        execute format('alter table %s enable row level security', relation);
    end if;
    for outdated in
        select polname from pg_policy
        where polrelid = relation and starts_with(polname, 'own_municipalities_') and polname <> policy_name
    loop
        execute format('drop policy %I on %s', outdated, relation);
    end loop;
    if not exists (select from pg_policy where polrelid = relation and polname = policy_name) then
        execute format(
            'create policy %I on %s for select
            using ((select pg_has_role(access.role_id(''operators''), ''usage'')) or (%s))',
            policy_name, relation, rule
        );
    end if;
end;
$$;

-- Open a relation to its audience and close it to the others. Operators read everything.
--   private       nobody else
--   municipality  analysts, each their own rows
--   shared        analysts and shared dashboards
--   by_columns    `municipality` if it has a meter_id, else `shared`: for the shipped models
create function access.protect(relation regclass, audience text) returns void
language plpgsql set search_path = pg_catalog as $$
declare
    has_meters boolean := 'meter_id' = any(access.column_names(relation));
    place regnamespace := (select relnamespace from pg_class where oid = relation);
    reader regrole;
begin
    if audience = 'by_columns' then
        audience := case when has_meters then 'municipality' else 'shared' end;
    elsif audience not in ('private', 'municipality', 'shared') then
        raise exception 'access of % is %: write private, municipality or shared', relation, audience;
    elsif audience = 'shared' and has_meters then
        raise exception '% has a meter_id and cannot be shared: set its access to municipality', relation;
    end if;
    if audience = 'municipality' then
        perform access.restrict_rows(relation);
    end if;
    perform access.set_privileges(relation, 'operators', '{select}');
    perform access.set_privileges(
        relation, 'analysts', case when audience = 'private' then '{}' else '{select}' end::text[]
    );
    perform access.set_privileges(
        relation, 'dashboard', case when audience = 'shared' then '{select}' else '{}' end::text[]
    );
    for reader in
        select id from unnest('{operators,analysts,dashboard}'::text[]) as purpose, access.role_id(purpose) as id
        where has_table_privilege(id, relation, 'select') and not has_schema_privilege(id, place, 'usage')
    loop
        -- Two of dbt's threads may not change one schema at once.
        perform pg_advisory_xact_lock(hashtext('stroomlijn.grants'));
        execute format('grant usage on schema %s to %s', place, reader);
    end loop;
end;
$$;

-- dbt calls this in the transaction that builds a relation, so it is never seen without its grants.
create function access.declare_audience(built regclass, declared text) returns void
language plpgsql set search_path = pg_catalog as $$
declare
    before text := (select audience from access.audiences where relation = built::text);
begin
    perform access.protect(built, declared);
    if declared is distinct from before then
        insert into access.audiences values (built::text, declared)
        on conflict (relation) do update set audience = excluded.audience;
        if before is not null or declared in ('municipality', 'shared') then
            insert into access.log (action, subject, detail) values ('set access', built::text, declared);
        end if;
    end if;
end;
$$;

-- Erasing takes several transactions. Loads below first_load_id were counted with the meter's past known.
alter table raw.forgotten_meters
add column first_load_id bigint not null default nextval('raw.load_ids'),
add column erased_at timestamptz;

create schema published;

-- Dutch grid operators publish no figure for fewer than ten connections. Each figure has its own count,
-- and there are no totals from which a withheld one could be worked out.
create view published.area_quarter_hour with (security_barrier) as
select
    municipality_code,
    starts_at,
    case when import_meters >= 10 then import_wh end as import_wh,
    case when export_meters >= 10 then export_wh end as export_wh,
    case when gas_meters >= 10 then gas_dm3 end as gas_dm3,
    meters,
    true as is_settled
from settlement.area_quarters
where starts_at < (select cut.cut_at from raw.settlement_cut as cut);
