-- Set the privileges of the role for `purpose` on `relation` to exactly `wanted`. The catalog is updated only
-- if they differ.
create or replace function access.set_privileges(relation regclass, purpose text, wanted text[]) returns void
language plpgsql as $$
declare
    target_role regrole := access.role_id(purpose);
    granted text[] := array(
        select lower(privilege_type) from pg_class, aclexplode(relacl)
        where oid = relation and grantee = target_role
    );
begin
    if target_role is null or (granted @> wanted and wanted @> granted) then
        return;
    end if;
    execute format('revoke all on %s from %s', relation, target_role);
    if wanted <> '{}' then
        execute format('grant %s on %s to %s', array_to_string(wanted, ', '), relation, target_role);
    end if;
end;
$$;

-- Grant `audience` read access to `relation`, and revoke it from the others. Operators read everything.
--   private       operators only
--   municipality  analysts, restricted to the rows of their municipalities
--   shared        analysts and shared dashboards
--   by_columns    `municipality` if it has a meter_id, otherwise `shared`: for the bundled models
create or replace function access.protect(relation regclass, audience text) returns void
language plpgsql set search_path = pg_catalog as $$
declare
    has_meter_id boolean := 'meter_id' = any(access.column_names(relation));
    schema_id regnamespace := (select relnamespace from pg_class where oid = relation);
    reader_role regrole;
begin
    if audience = 'by_columns' then
        audience := case when has_meter_id then 'municipality' else 'shared' end;
    elsif audience not in ('private', 'municipality', 'shared') then
        raise exception 'access of % is %, expected private, municipality or shared', relation, audience;
    elsif audience = 'shared' and has_meter_id then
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
    for reader_role in
        select id
        from unnest('{operators,analysts,dashboard}'::text[]) as purpose, access.role_id(purpose) as id
        where has_table_privilege(id, relation, 'select') and not has_schema_privilege(id, schema_id, 'usage')
    loop
        -- Concurrent grants on one schema, as from two dbt threads, would fail.
        perform pg_advisory_xact_lock({{ grants_lock_key }});
        execute format('grant usage on schema %s to %s', schema_id, reader_role);
    end loop;
end;
$$;

-- Apply the audience `declared` to the relation `built`, store it, and log a change. dbt calls this in the
-- transaction that builds the relation, so the relation is never visible without its grants.
create or replace function access.declare_audience(built regclass, declared text) returns void
language plpgsql set search_path = pg_catalog as $$
declare
    previous_audience text := (select audience from access.audiences where relation = built::text);
begin
    perform access.protect(built, declared);
    if declared is distinct from previous_audience then
        insert into access.audiences values (built::text, declared)
        on conflict (relation) do update set audience = excluded.audience;
        if previous_audience is not null or declared in ('municipality', 'shared') then
            insert into access.log (action, subject, detail) values ('set access', built::text, declared);
        end if;
    end if;
end;
$$;
