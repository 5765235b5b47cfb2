drop schema if exists peer cascade;
create schema peer;

-- Logged, like Stroomlijn's, and with no index at all.
create table peer.readings (
    read_at timestamptz not null,
    import_t1_wh bigint,
    import_t2_wh bigint,
    export_t1_wh bigint,
    export_t2_wh bigint,
    gas_dm3 bigint,
    -- Pathway's connector writes these two; the other peers leave them null.
    "time" bigint,
    diff smallint,
    meter_id text collate "C" not null
);

create table peer.area_totals (
    municipality_code text collate "C" not null,
    starts_at timestamptz not null,
    import_wh bigint not null,
    export_wh bigint not null,
    gas_dm3 bigint not null,
    readings bigint not null,
    primary key (municipality_code, starts_at)
) with (fillfactor = 50);
