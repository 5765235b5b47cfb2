-- dbt fills these tables and never drops them, so views, grants and row policies on them last.
create schema settlement;
create schema serving;

-- What the batch has yet to do ---------------------------------------------------------------------------

create table settlement.batches (
    batch_id integer generated always as identity primary key,
    started_at timestamptz not null default now(),
    finished_at timestamptz,
    is_backfill boolean not null,
    events bigint not null,
    rounds integer not null default 0,
    meter_days bigint not null default 0
);

-- The models that the current dbt invocation has built. A model whose parents are not here is refused.
create table settlement.round_steps (
    invocation_id text not null,
    model text not null
);

-- Pending loads whose spans are in `due`.
create table settlement.claimed_loads (load_id bigint primary key);

-- Spans to settle again, both ends included. Without a fuel, the meter only changed its municipality.
create table settlement.due (
    meter_id text collate "C" not null,
    fuel text collate "C",
    from_at timestamptz not null,
    to_at timestamptz not null,
    -- How often the margins around the span proved too short.
    attempt integer not null default 0,
    -- What must come back from the archive first, and the reload that the meter is part of.
    archived tstzrange,
    reload_id text
);

-- What it knows of raw -----------------------------------------------------------------------------------

-- The index to raw and to its archive: a row per meter, fuel and UTC day that has readings.
create table settlement.reading_days (
    starts_at timestamptz not null,
    first_at timestamptz not null,
    last_at timestamptz not null,
    first_load_id bigint not null,
    last_load_id bigint not null,
    readings bigint not null,
    -- Bit n is set if register n was read (1 to 5, in the event's order), and bit 0 if a serial was.
    fields integer not null,
    has_clock_fault boolean not null,
    meter_id text collate "C" not null,
    fuel text collate "C" not null,
    primary key (meter_id, fuel, starts_at)
);
create index on settlement.reading_days (meter_id) where has_clock_fault;
create index on raw.meter_usage (meter_id, ends_at);

-- Gas readings that came in an event of over a day later or earlier, as those of a dead gas meter do for
-- years on end. Each is here once, so that raw need only be searched near a reading's own time.
create table settlement.stray_gas_readings (
    meter_id text collate "C" not null,
    gas_read_at timestamptz not null,
    gas_dm3 bigint not null,
    gas_serial text collate "C"
);
create index on settlement.stray_gas_readings (meter_id, gas_read_at);

-- The first and last instant of each meter's readings and usage.
create table settlement.meters (
    meter_id text collate "C" primary key,
    first_read_at timestamptz not null,
    last_read_at timestamptz not null
) with (fillfactor = 50);

-- raw.meter_register_periods as the last batch found it.
create table settlement.register_periods (
    meter_id text collate "C" not null,
    valid_from date not null,
    valid_to date not null,
    municipality_code text collate "C" not null,
    dwelling_type text,
    has_solar boolean,
    capacity_kw double precision,
    primary key (meter_id, valid_from)
);

-- Stretches whose readings were judged together, and so can only be judged again together.
create table settlement.ties (
    meter_id text collate "C" not null,
    fuel text collate "C" not null,
    register integer not null,
    caused_at timestamptz not null,
    from_at timestamptz not null,
    to_at timestamptz not null
);
create index on settlement.ties (meter_id, fuel, to_at);

-- What it has published ----------------------------------------------------------------------------------

-- A Dutch day of a meter, as arrays with an entry per quarter-hour. An array of nothing but nulls is null.
-- Qualities: 1 measured, 2 reported, 3 estimated, 4 edited.
create table settlement.meter_quarters (
    starts_at timestamptz not null,
    local_date date not null,
    meter_id text collate "C" not null,
    municipality_code text collate "C" not null,
    import_t1_wh bigint[],
    import_t2_wh bigint[],
    export_t1_wh bigint[],
    export_t2_wh bigint[],
    gas_dm3 bigint[],
    electricity_quality smallint[],
    gas_quality smallint[],
    primary key (meter_id, local_date)
);
create index on settlement.meter_quarters (local_date);
select raw.tune_arrays('settlement.meter_quarters');

create table settlement.meter_days (
    import_wh bigint,
    export_wh bigint,
    gas_dm3 bigint,
    import_t1_wh bigint,
    import_t2_wh bigint,
    export_t1_wh bigint,
    export_t2_wh bigint,
    -- Set if every quarter was measured and took exactly this much.
    flat_import_wh bigint,
    local_date date not null,
    quarter_hours smallint not null,
    electricity_quarters smallint not null,
    gas_quarters smallint not null,
    estimated_quarters smallint not null,
    electricity_quality smallint,
    gas_quality smallint,
    meter_id text collate "C" not null,
    municipality_code text collate "C" not null,
    primary key (meter_id, local_date)
);
create index on settlement.meter_days (local_date, municipality_code);
create index on settlement.meter_days (meter_id) where flat_import_wh is not null;

create table settlement.findings (
    meter_id text collate "C" not null,
    fuel text collate "C" not null,
    register text not null,
    read_at timestamptz not null,
    value bigint not null,
    finding text not null,
    reason text not null
);
create index on settlement.findings (meter_id, read_at);

create table settlement.changes (
    batch_id integer not null,
    changed_at timestamptz not null default now(),
    meter_id text collate "C" not null,
    local_date date not null,
    previous_municipality_code text collate "C",
    municipality_code text collate "C" not null,
    previous_import_wh bigint,
    import_wh bigint,
    previous_export_wh bigint,
    export_wh bigint,
    previous_gas_dm3 bigint,
    gas_dm3 bigint
);
create index on settlement.changes (changed_at);

-- Running sums over meters. The counts tell when the last meter has left a figure, which is then null.
create table settlement.area_quarters (
    starts_at timestamptz not null,
    import_wh bigint,
    export_wh bigint,
    gas_dm3 bigint,
    meters integer not null,
    import_meters integer not null,
    export_meters integer not null,
    electricity_meters integer not null,
    gas_meters integer not null,
    municipality_code text collate "C" not null,
    primary key (starts_at, municipality_code)
);
create index on settlement.area_quarters (municipality_code, starts_at);

create table settlement.area_days (
    local_date date not null,
    municipality_code text collate "C" not null,
    import_wh bigint,
    export_wh bigint,
    gas_dm3 bigint,
    meters integer not null,
    estimated_meters integer not null,
    reported_or_edited_meters integer not null,
    faulty_meters integer not null,
    -- When any of its meter-days was last written, for models that build on it incrementally.
    changed_at timestamptz not null default now(),
    primary key (local_date, municipality_code)
);

-- Both layers' figures for the quarters that the cut has passed, as they stood at that moment.
create table settlement.live_comparisons (
    batch_id integer not null,
    local_date date not null,
    municipality_code text collate "C" not null,
    quarters integer not null,
    differing_quarters integer not null,
    live_import_wh bigint,
    settled_import_wh bigint,
    live_export_wh bigint,
    settled_export_wh bigint,
    live_gas_dm3 bigint,
    settled_gas_dm3 bigint,
    primary key (local_date, municipality_code, batch_id)
);

create view serving.area_quarter_hour as
select
    municipality_code,
    starts_at,
    import_wh,
    export_wh,
    gas_dm3,
    meters,
    true as is_settled
from settlement.area_quarters
where starts_at < (select cut.cut_at from raw.settlement_cut as cut)
union all
select
    municipality_code,
    starts_at,
    import_wh,
    export_wh,
    gas_dm3,
    meters,
    false as is_settled
from live.area_quarter_hour
where starts_at >= (select cut.cut_at from raw.settlement_cut as cut);
