create schema live;

-- A figure is null while no meter has counted anything for it. Spare room in each page lets the
-- stream's many updates skip the index.
create table live.area_quarter_hour (
    starts_at timestamptz not null,
    import_wh bigint,
    export_wh bigint,
    gas_dm3 bigint,
    meters integer not null,
    municipality_code text collate "C" not null,
    primary key (starts_at, municipality_code)
) with (fillfactor = 50);

-- The last hours only: see stream_processors.live_store.MINUTES_KEPT.
create table live.area_minute (
    starts_at timestamptz not null,
    import_wh bigint,
    export_wh bigint,
    gas_dm3 bigint,
    municipality_code text collate "C" not null,
    primary key (starts_at, municipality_code)
) with (fillfactor = 50);

-- Each partition's owner keeps replacing its row; the arrays have an entry per municipality.
create table live.partition_power (
    home_partition integer primary key,
    updated_at timestamptz not null,
    last_read_at timestamptz,
    municipality_codes text[] not null,
    import_w bigint[] not null,
    export_w bigint[] not null,
    meters_reporting integer[] not null
);

-- Power now: the mean power of each reporting meter's latest step. Empty while the stream is down.
create view live.area_power as
select
    area.municipality_code,
    sum(area.import_w)::bigint as import_w,
    sum(area.export_w)::bigint as export_w,
    sum(area.meters_reporting)::integer as meters_reporting,
    max(part.last_read_at) as last_read_at,
    min(part.updated_at) as updated_at
from live.partition_power as part
cross join
    unnest(part.municipality_codes, part.import_w, part.export_w, part.meters_reporting)
        as area (municipality_code, import_w, export_w, meters_reporting)
where part.updated_at > now() - interval '1 minute'
group by area.municipality_code;

-- A partition's loads after checkpoint_load_id are replayed from raw by its next owner.
create table live.meter_state (
    home_partition integer primary key,
    checkpoint_load_id bigint not null default 0,
    last_load_id bigint not null
) with (fillfactor = 10);

-- The last readings of each of a partition's meters, as compressed Arrow. The newest row counts.
create table live.meter_checkpoints (
    id bigserial primary key,
    home_partition integer not null,
    load_id bigint not null,
    meters bytea not null
);
alter table live.meter_checkpoints alter column meters set storage external;

-- What the stream landed per topic and minute. Latency runs from Kafka's timestamp to the commit.
create table live.stream_minute (
    starts_at timestamptz not null,
    topic text not null,
    messages bigint not null,
    events bigint not null,
    dead_letters bigint not null,
    max_lag_messages bigint not null,
    max_latency_seconds double precision not null,
    primary key (starts_at, topic)
) with (fillfactor = 50);
