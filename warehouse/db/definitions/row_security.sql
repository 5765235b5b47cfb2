-- The municipalities assigned to the current user.
create or replace view access.own_municipalities with (security_barrier) as
select unnest(municipality_codes) as municipality_code
from access.users
where access.role_name('user_' || user_name) = current_user;

create or replace function access.column_names(relation regclass) returns text[] language sql stable
return array(
    select attname::text from pg_attribute
    where attrelid = relation and attnum > 0 and not attisdropped
);

-- Return SQL expressions for the first and last local date that a row of `relation` covers, or nulls if it
-- has no recognised date column.
create or replace function access.days_of(relation regclass, out first_day text, out last_day text)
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
    ) as candidates (priority, required_columns, first_sql, last_sql)
    where access.column_names(relation) @> required_columns::text[]
    order by priority
    limit 1
$$;

-- Return the predicate under which an analyst sees a row of `relation`: the meter was in the analyst's
-- municipalities on every date that the row covers, or today if it has no date. The predicate reads
-- settlement.register_periods, which is therefore filtered by municipality only.
create or replace function access.row_rule(relation regclass) returns text language plpgsql stable as $$
declare
    area_predicate constant text := 'municipality_code in (table access.own_municipalities)';
    has_area boolean := 'municipality_code' = any(access.column_names(relation));
begin
    if relation = 'settlement.register_periods'::regclass then
        return area_predicate;
    end if;
    return format(
        '%s and (
            select range_agg(daterange(period.valid_from, period.valid_to))
            from settlement.register_periods as period
            where period.meter_id = %s.meter_id::text collate "C" and period.%s
        ) @> daterange(
            coalesce(%s::date, access.day_of(now())), coalesce(%s::date, access.day_of(now())), ''[]''
        )',
        case when has_area then area_predicate else 'true' end, relation, area_predicate,
        coalesce((access.days_of(relation)).first_day, 'null'),
        coalesce((access.days_of(relation)).last_day, 'null')
    );
end;
$$;

-- Restrict analysts to their municipalities' rows of `relation`. Takes no lock if already in effect.
create or replace function access.restrict_rows(relation regclass) returns void language plpgsql as $$
declare
    catalog_entry pg_class := (select pg_class from pg_class where oid = relation);
    predicate text;
    policy_name text;
    outdated_policy text;
begin
    if catalog_entry.relkind = 'v' then
        -- By default a view reads with the privileges of its owner, who bypasses row security.
        if not exists (
            select from pg_options_to_table(catalog_entry.reloptions)
            where option_name = 'security_invoker' and option_value in ('true', 'on')
        ) then
            execute format('alter view %s set (security_invoker = true)', relation);
        end if;
        return;
    end if;
    if catalog_entry.relkind = 'm' or not 'meter_id' = any(access.column_names(relation)) then
        raise exception '% cannot have access municipality: make it a view, or a table with meter_id',
            relation;
    end if;
    predicate := access.row_rule(relation);
    policy_name := 'own_municipalities_' || left(md5(predicate), 8);
    if not catalog_entry.relrowsecurity then
        execute format('alter table %s enable row level security', relation);
    end if;
    for outdated_policy in
        select polname from pg_policy
        where polrelid = relation and starts_with(polname, 'own_municipalities_') and polname <> policy_name
    loop
        execute format('drop policy %I on %s', outdated_policy, relation);
    end loop;
    if not exists (select from pg_policy where polrelid = relation and polname = policy_name) then
        execute format(
            'create policy %I on %s for select
            using ((select pg_has_role(access.role_id(''operators''), ''usage'')) or (%s))',
            policy_name, relation, predicate
        );
    end if;
end;
$$;
