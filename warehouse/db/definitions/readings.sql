-- Disable statistics on the array columns of `relation`, and compress those columns with lz4.
-- Element statistics of long arrays serve no query, and take many CPU seconds to collect. lz4 is several
-- times as fast as the default compression, but a server may be built without it.
create or replace function raw.tune_arrays(relation regclass) returns void language plpgsql as $$
declare
    column_name name;
begin
    for column_name in
        select attname from pg_attribute join pg_type on pg_type.oid = atttypid
        where attrelid = relation and typcategory = 'A'
    loop
        execute format('alter table %s alter %I set statistics 0', relation, column_name);
        if exists (select from pg_settings where name = 'default_toast_compression' and 'lz4' = any(enumvals))
        then
            execute format('alter table %s alter %I set compression lz4', relation, column_name);
        end if;
    end loop;
end;
$$;

-- One row per reading. A filter on load_id or week_at skips blocks; any other filter unpacks all of them.
create or replace view raw.meter_readings as
select
    load_id,
    week_at,
    generate_series(first_position, first_position + readings - 1) as load_position,
    unnest(meter_id_list) as meter_id,
    unnest(read_at_list) as read_at,
    unnest(import_t1_wh_list) as import_t1_wh,
    unnest(import_t2_wh_list) as import_t2_wh,
    unnest(export_t1_wh_list) as export_t1_wh,
    unnest(export_t2_wh_list) as export_t2_wh,
    unnest(gas_dm3_list) as gas_dm3,
    unnest(gas_read_at_list) as gas_read_at,
    unnest(serial_list) as serial,
    unnest(gas_serial_list) as gas_serial,
    unnest(clock_fault_list) as clock_fault
from raw.reading_blocks;

-- Create the missing partitions, one per UTC week, for the timestamps in `instants`.
create or replace function raw.ensure_reading_partitions(instants timestamptz[]) returns void
language plpgsql security definer set search_path = pg_catalog set timezone = 'UTC' as $$
declare
    week_start timestamptz;
    partition_name text;
begin
    perform pg_advisory_xact_lock({{ partitions_lock_key }});
    for week_start in select distinct date_trunc('week', read_at) from unnest(instants) as read_at loop
        partition_name := 'reading_blocks_' || to_char(week_start, 'YYYYMMDD');
        -- Attaching, unlike "create table ... partition of", does not wait for readers.
        continue when exists (
            select from pg_tables where schemaname = 'raw' and tablename = partition_name
        );
        -- The arrays are stored out of line, so the planner would estimate the table as too small for a
        -- parallel scan.
        execute format(
            'create table raw.%I (like raw.reading_blocks) with (parallel_workers = 1)',
            partition_name
        );
        perform raw.tune_arrays(format('raw.%I', partition_name)::regclass);
        execute format(
            'alter table raw.reading_blocks attach partition raw.%I for values from (%L) to (%L)',
            partition_name, week_start, week_start + interval '7 days'
        );
    end loop;
end;
$$;

-- Analyze the tables of rows reloaded from the archive. Security definer, because only an owner may do so.
create or replace function raw.analyze_reloaded() returns void
language sql security definer set search_path = pg_catalog
as 'analyze raw.reloaded_meter_readings, raw.reloaded_meter_usage';
