create schema ops;

-- A running job holds the advisory lock (hashtext('stroomlijn.run'), id), which is how a killed one is told.
create table ops.runs (
    id integer generated always as identity primary key,
    job text not null,
    started_by text not null,
    started_at timestamptz not null default now(),
    finished_at timestamptz,
    status text not null default 'running' check (status in ('running', 'succeeded', 'failed', 'killed')),
    counts jsonb not null default '{}',
    error text
);
create index on ops.runs (job, started_at);

create table ops.check_results (
    run_id integer not null references ops.runs on delete cascade,
    checked_at timestamptz not null default now(),
    check_name text not null,
    category text not null,
    relation text not null,
    status text not null check (status in ('pass', 'warn', 'fail', 'skipped')),
    failures bigint,
    detail text,
    primary key (run_id, check_name)
);

create view ops.latest_checks as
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

create table ops.profiles (
    run_id integer not null references ops.runs on delete cascade,
    profiled_at timestamptz not null default now(),
    relation text not null,
    column_name text not null,
    row_count bigint not null,
    null_count bigint,
    min_value text,
    max_value text,
    mean_value double precision,
    -- Set where only the newest days of a large mart were read.
    since_date date,
    primary key (run_id, relation, column_name)
);

create table ops.alerts (
    id integer generated always as identity primary key,
    key text not null,
    title text not null,
    message text not null,
    -- An open alert is sent again when this changes.
    gist text not null,
    raised_at timestamptz not null default now(),
    notified_at timestamptz,
    resolved_at timestamptz,
    delivery_error text
);
create unique index on ops.alerts (key) where resolved_at is null;

-- A file counts as archive from the transaction that lists it here and removes its rows from raw.
create table ops.archive_files (
    id integer generated always as identity primary key,
    source text not null check (source in ('meter_readings', 'meter_usage')),
    week_starts_at timestamptz not null,
    -- The range of read_at, or from the first starts_at to the last ends_at.
    first_at timestamptz not null,
    last_at timestamptz not null,
    -- Relative to the archive's folder.
    path text not null unique,
    row_count bigint not null,
    size_bytes bigint not null,
    sha256 text not null,
    archived_at timestamptz not null default now()
);

-- Archived rows, for as long as a batch needs them. They stay apart from the stream's tables, so that
-- nothing is archived twice and emptying them gives the space back.
create table raw.reloaded_meter_readings (like raw.meter_readings);
alter table raw.reloaded_meter_readings drop column week_at, drop column load_position;
create table raw.reloaded_meter_usage (like raw.meter_usage);

-- Only a table's owner may analyse it.
create function raw.analyze_reloaded() returns void
language sql security definer set search_path = pg_catalog
as 'analyze raw.reloaded_meter_readings, raw.reloaded_meter_usage';
