create schema raw;

-- Where each partition has been read to. A batch commits only if this is still where it began.
create table raw.stream_offsets (
    topic text not null,
    kafka_partition integer not null,
    topic_id text not null,
    next_offset bigint not null,
    -- Kafka's timestamp on the last message read: another one there means that the broker lost its tail.
    last_stamp_ms bigint,
    committed_at timestamptz not null default now(),
    primary key (topic, kafka_partition)
);

-- The condition that makes a batch count once. It also fences a worker that has lost its partition.
create function raw.advance_offset(
    in_topic text, in_topic_id text, in_partition integer, began_at bigint, ended_at bigint, stamp_ms bigint
) returns void language plpgsql as $$
begin
    update raw.stream_offsets
    set next_offset = ended_at, last_stamp_ms = stamp_ms, committed_at = now()
    where (topic, topic_id, kafka_partition) = (in_topic, in_topic_id, in_partition)
        and next_offset = began_at;
    if not found then
        raise exception 'partition % of % is no longer at offset %', in_partition, in_topic, began_at
        using errcode = 'serialization_failure';
    end if;
end;
$$;

-- The number of partitions that meters have their home in: one row, written at first start.
create table raw.stream_layout (
    is_only_row boolean primary key default true check (is_only_row),
    home_partitions integer not null
);

-- Messages that Kafka no longer had when the stream came to read them.
create table raw.stream_losses (
    noticed_at timestamptz not null default now(),
    topic text not null,
    kafka_partition integer not null,
    from_offset bigint not null,
    -- Null where the topic was made again: how much it still held is unknown.
    messages bigint,
    reason text not null
);

create table raw.dead_letters (
    id bigint generated always as identity primary key,
    received_at timestamptz not null default now(),
    topic text not null,
    kafka_partition integer not null,
    kafka_offset bigint not null,
    payload bytea not null,
    reason text not null,
    retried_at timestamptz
);
create index on raw.dead_letters (received_at);

-- A load is what one transaction of the stream landed. Ids do not commit in order, so the batch does
-- not keep a highest id: it takes the rows that it finds here, and deletes them as it publishes.
create sequence raw.load_ids;
create table raw.pending_loads (
    load_id bigint primary key default nextval('raw.load_ids'),
    topic text not null,
    loaded_at timestamptz not null default now(),
    events integer not null,
    -- The range of read_at or starts_at; null for registrations.
    first_at timestamptz,
    last_at timestamptz
);

-- Readings of one load and one UTC week, as a list per field; a list is null if all its values are.
-- Duplicates stay: a unique index would cost more than all the rest of the stream.
create table raw.reading_blocks (
    load_id bigint not null,
    week_at timestamptz not null,
    first_position integer not null,
    readings integer not null,
    meter_id_list text[] collate "C",
    read_at_list timestamptz[],
    import_t1_wh_list bigint[],
    import_t2_wh_list bigint[],
    export_t1_wh_list bigint[],
    export_t2_wh_list bigint[],
    gas_dm3_list bigint[],
    gas_read_at_list timestamptz[],
    serial_list text[] collate "C",
    gas_serial_list text[] collate "C",
    clock_fault_list boolean[]
) partition by range (week_at);
create index on raw.reading_blocks (load_id);

-- Statistics on the elements of long arrays serve no query, and take a core for many seconds to gather.
-- lz4 is several times as fast as the default compression, but a server may be built without it.
create function raw.tune_arrays(relation regclass) returns void language plpgsql as $$
declare
    list name;
begin
    for list in
        select attname from pg_attribute join pg_type on pg_type.oid = atttypid
        where attrelid = relation and typcategory = 'A'
    loop
        execute format('alter table %s alter %I set statistics 0', relation, list);
        if exists (select from pg_settings where name = 'default_toast_compression' and 'lz4' = any(enumvals))
        then
            execute format('alter table %s alter %I set compression lz4', relation, list);
        end if;
    end loop;
end;
$$;
select raw.tune_arrays('raw.reading_blocks');

-- A row per reading. A filter on load_id or week_at skips blocks; any other unpacks them all.
create view raw.meter_readings as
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

-- Make the partitions, one per UTC week, that hold these instants.
create function raw.ensure_reading_partitions(instants timestamptz[]) returns void
language plpgsql security definer set search_path = pg_catalog set timezone = 'UTC' as $$
declare
    monday timestamptz;
    partition_name text;
begin
    perform pg_advisory_xact_lock(hashtext('stroomlijn.partitions'));
    for monday in select distinct date_trunc('week', instant) from unnest(instants) as instant loop
        partition_name := 'reading_blocks_' || to_char(monday, 'YYYYMMDD');
        -- Attaching, unlike "create table ... partition of", does not wait for readers.
        continue when exists (
            select from pg_tables where schemaname = 'raw' and tablename = partition_name
        );
        -- The lists are stored out of line, so the planner would think the table too small for a second core.
        execute format(
            'create table raw.%I (like raw.reading_blocks) with (parallel_workers = 1)',
            partition_name
        );
        perform raw.tune_arrays(format('raw.%I', partition_name)::regclass);
        execute format(
            'alter table raw.reading_blocks attach partition raw.%I for values from (%L) to (%L)',
            partition_name, monday, monday + interval '7 days'
        );
    end loop;
end;
$$;

-- Use per span. For one meter, (load_id, load_position) is the order of arrival.
create table raw.meter_usage (
    load_id bigint not null,
    received_at timestamptz not null default now(),
    starts_at timestamptz not null,
    ends_at timestamptz not null,
    import_t1_wh bigint,
    import_t2_wh bigint,
    export_t1_wh bigint,
    export_t2_wh bigint,
    gas_dm3 bigint,
    load_position integer not null,
    meter_id text collate "C" not null,
    edited_by text,
    reason text
);
create index on raw.meter_usage using brin (load_id) with (autosummarize = on);

create table raw.meter_registrations (
    load_id bigint not null,
    received_at timestamptz not null default now(),
    load_position integer not null,
    valid_from date,
    capacity_kw double precision,
    has_solar boolean,
    meter_id text collate "C" not null,
    municipality_code text not null,
    dwelling_type text
);
create index on raw.meter_registrations (load_id);
create index on raw.meter_registrations (meter_id);

-- The register as periods of Dutch days, valid_to excluded, for the stream and the batch alike.
-- A first registration without valid_from covers all history; a later one applies from the day on which
-- it arrived. Of two for the same day, the last to arrive holds.
create view raw.meter_register_periods as
with dated as (
    select
        *,
        case
            when valid_from is not null then valid_from
            when row_number() over (partition by meter_id order by load_id, load_position) = 1
                then '-infinity'::date
            else (received_at at time zone 'Europe/Amsterdam')::date
        end as applies_from
    from raw.meter_registrations
),

latest as (
    select distinct on (meter_id, applies_from) *
    from dated
    order by meter_id asc, applies_from asc, load_id desc, load_position desc
)

select
    meter_id,
    applies_from as valid_from,
    municipality_code,
    dwelling_type,
    has_solar,
    capacity_kw,
    lead(applies_from, 1, 'infinity'::date) over (partition by meter_id order by applies_from) as valid_to
from latest;

-- The stream drops a listed meter's events from before forgotten_at. It reads this table under the shared
-- advisory lock hashtext('stroomlijn.forget'), so whoever adds a row takes that lock exclusively.
create table raw.forgotten_meters (
    id bigint generated always as identity primary key,
    meter_id text collate "C" not null,
    forgotten_at timestamptz not null
);

-- The cut: serving takes settled rows before it and live rows from it on. Only the batch moves it.
create table raw.settlement_cut (
    is_only_row boolean primary key default true check (is_only_row),
    cut_at timestamptz not null,
    moved_at timestamptz
);
insert into raw.settlement_cut (cut_at) values ('-infinity');
