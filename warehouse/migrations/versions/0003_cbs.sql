create table raw.cbs_releases (
    release_id bigint generated always as identity primary key,
    table_id text not null,
    title text,
    modified_at timestamptz not null,
    metadata_modified_at timestamptz not null,
    -- A list of {key, kind, title}; kind is period, region or category.
    dimensions jsonb not null,
    row_count bigint not null,
    measure_count integer not null,
    digest text not null,
    is_stand_in boolean not null,
    -- When it last arrived whole. Null until then, and nothing but the live tables reads it.
    landed_at timestamptz
);

create table raw.cbs_measures (
    release_id bigint not null,
    position integer not null,
    measure_key text not null,
    is_text boolean not null,
    title text,
    unit text,
    topic_path jsonb not null,
    description text,
    primary key (release_id, position),
    unique (release_id, measure_key)
);

create table raw.cbs_codes (
    release_id bigint not null,
    dimension_key text not null,
    code text not null,
    title text,
    status text,
    group_path jsonb not null,
    description text,
    primary key (release_id, dimension_key, code)
);

-- A row of StatLine. Most cells are blank and all share their row's codes, so they are packed: a figure
-- stands in `numbers` at its measure's position, and a text in `texts` under its measure's key.
-- marts.fct_cbs_observation unpacks them.
create table raw.cbs_rows (
    release_id bigint not null,
    period_code text,
    dimensions jsonb not null,
    numbers numeric[] not null,
    texts jsonb
);
create index on raw.cbs_rows (release_id);

create table raw.cbs_replays (
    replay_id text primary key,
    release_id bigint not null,
    parts_landed integer not null default 0,
    rows_landed bigint not null default 0,
    period_code text,
    first_year integer,
    last_year integer,
    is_whole boolean not null default false,
    started_at timestamptz not null default clock_timestamp(),
    updated_at timestamptz not null default now()
);

create table raw.cbs_checks (
    table_id text primary key,
    checked_at timestamptz not null
);

create table raw.cbs_boundaries (
    region_code text primary key,
    region_name text,
    geometry jsonb not null
);

-- What the CBS marts were last built from, so that a night with nothing new need not start dbt.
create table raw.cbs_builds (
    is_only_row boolean primary key default true check (is_only_row),
    models_digest text not null,
    release_ids bigint[] not null
);

-- Whole releases, the newest of each table with recency 1. Anything real overrules a stand-in, and of two
-- with the same dates the last to arrive holds.
create view raw.cbs_whole_releases as
select
    release_id,
    table_id,
    title,
    modified_at,
    metadata_modified_at,
    dimensions,
    digest,
    is_stand_in,
    landed_at,
    row_number() over (
        partition by table_id
        order by is_stand_in asc, modified_at desc, metadata_modified_at desc, landed_at desc
    ) as recency
from raw.cbs_releases
where landed_at is not null;

-- 86059NED has a Code and a Naam column for each of some 25 divisions of the country. The province's pair
-- moves from year to year, so it is found by what it holds.
create view raw.cbs_municipalities as
select
    releases.release_id,
    codes.code as municipality_code,
    regexp_replace(codes.title, ' \(gemeente\)$', '') as municipality_name,
    province.province_code,
    province.province_name
from raw.cbs_releases as releases
inner join raw.cbs_rows as areas on releases.release_id = areas.release_id
inner join raw.cbs_codes as codes
    on
        areas.release_id = codes.release_id
        and codes.dimension_key = 'RegioS'
        and codes.code = areas.dimensions ->> 'RegioS'
left join lateral (
    select
        btrim(cell.value) as province_code,
        btrim(areas.texts ->> name_column.measure_key) as province_name
    from jsonb_each_text(areas.texts) as cell
    inner join raw.cbs_measures as code_column
        on areas.release_id = code_column.release_id and cell.key = code_column.measure_key
    left join raw.cbs_measures as name_column
        on code_column.release_id = name_column.release_id and name_column.position = code_column.position + 1
    where cell.value like 'PV%' and btrim(cell.value) ~ '^PV[0-9]{2}$'
    order by code_column.position
    limit 1
) as province on true
where releases.table_id = '86059NED' and codes.code like 'GM%';

create view live.municipalities as
select
    municipality_code,
    municipality_name,
    province_code,
    province_name
from raw.cbs_municipalities
where release_id = (
    -- A release that has lost its provinces gives way to the one before.
    select releases.release_id
    from raw.cbs_whole_releases as releases
    where
        releases.table_id = '86059NED'
        and exists (
            select from raw.cbs_rows as areas
            where areas.release_id = releases.release_id and areas.texts::text ~ '"PV[0-9]{2} *"'
        )
    order by releases.recency
    limit 1
);

create view live.region_boundaries as
select
    region_code,
    case when region_code like 'PV%' then 'province' else 'municipality' end as region_level,
    region_name,
    geometry
from raw.cbs_boundaries;

create view live.cbs_tables as
select
    releases.table_id,
    releases.title,
    releases.modified_at,
    releases.landed_at,
    checks.checked_at,
    releases.is_stand_in
from raw.cbs_whole_releases as releases
left join raw.cbs_checks as checks on releases.table_id = checks.table_id
where releases.recency = 1;

create view live.cbs_replay as
select distinct on (releases.table_id)
    releases.table_id,
    releases.title,
    case
        when replays.is_whole then 'whole'
        -- The slowest replay sends a period every 100 seconds.
        when replays.updated_at < now() - interval '2 minutes' then 'interrupted'
        else 'running'
    end as state,
    replays.rows_landed * releases.measure_count as cells_landed,
    releases.row_count * releases.measure_count as cells_expected,
    replays.period_code,
    replays.first_year,
    replays.last_year,
    releases.release_id,
    releases.is_stand_in,
    replays.started_at,
    replays.updated_at
from raw.cbs_replays as replays
inner join raw.cbs_releases as releases on replays.release_id = releases.release_id
where
    not releases.is_stand_in or not exists (
        select from raw.cbs_whole_releases as real_release
        where real_release.table_id = releases.table_id and not real_release.is_stand_in
    )
order by releases.table_id asc, replays.started_at desc;

-- The energy balance as far as its latest replay has come. Provisional: nothing has audited it.
create view live.cbs_energy_supply as
with supply as materialized (
    select
        substring(balance.period_code, '^([0-9]{4})JJ00$')::integer as year,
        balance.dimensions ->> 'EnergyCommodities' as carrier_code,
        balance.numbers[measures.position] as supply_pj,
        replay.first_year,
        replay.last_year,
        replay.is_stand_in
    from live.cbs_replay as replay
    inner join raw.cbs_measures as measures on replay.release_id = measures.release_id
    inner join raw.cbs_rows as balance on replay.release_id = balance.release_id
    where
        replay.table_id = '83140ENG'
        and measures.measure_key ~ '^TotalPrimaryEnergySupplyTPES_[0-9]+$'
        and balance.dimensions ->> 'EnergyCommodities'
        in ('T001027', 'E006459', 'E007215', 'E006560', 'E006565', 'E006602')
)

select
    year,
    max(supply_pj) filter (where carrier_code = 'T001027') as total_supply_pj,
    max(supply_pj) filter (where carrier_code = 'E006459') as coal_pj,
    max(supply_pj) filter (where carrier_code = 'E007215') as oil_pj,
    max(supply_pj) filter (where carrier_code = 'E006560') as natural_gas_pj,
    max(supply_pj) filter (where carrier_code = 'E006565') as renewable_pj,
    max(supply_pj) filter (where carrier_code = 'E006602') as nuclear_pj,
    is_stand_in
from supply
where year between coalesce(first_year, year) and coalesce(last_year, year)
group by year, is_stand_in;
