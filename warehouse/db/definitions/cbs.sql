-- Complete releases; the newest of each table has recency 1. A real release takes precedence over a synthetic
-- one. Of two with the same modification times, the last ingested takes precedence.
create or replace view raw.cbs_whole_releases as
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

-- The pairs in which a release is a selection: it omits data of the source release, and not vice versa.
-- CBS removes a discontinued row or measure from the metadata too, and dates such a change. So data is
-- omitted if the release's own metadata lists it, or if a release with the same `modified_at` has more cells.
create or replace view raw.cbs_selections as
with releases as (
    select
        releases.release_id,
        releases.table_id,
        releases.modified_at,
        releases.dimensions,
        releases.row_count,
        releases.measure_count,
        releases.declared_measure_count,
        releases.is_stand_in,
        (
            select round(exp(sum(ln(code_lists.code_count::numeric))))
            from (
                select count(*) as code_count from raw.cbs_codes as codes
                where codes.release_id = releases.release_id
                group by codes.dimension_key
            ) as code_lists
        ) as declared_row_count
    from raw.cbs_releases as releases
    where releases.landed_at is not null
),

omissions as (
    select
        subset.table_id,
        subset.release_id,
        source.release_id as source_release_id,
        coalesce(
            case
                when subset.row_count < subset.declared_row_count then (
                    select
                        format(
                            '%s of the %s rows (such as %s)', count(*), source.row_count,
                            max(concat_ws(' ', nullif(missing.dimensions, '{}'), missing.period_code))
                        )
                    from (
                        select
                            cbs_rows.period_code,
                            cbs_rows.dimensions
                        from raw.cbs_rows
                        where
                            cbs_rows.release_id = source.release_id
                            and (cbs_rows.texts is not null or array_remove(cbs_rows.numbers, null) != '{}')
                        except
                        select
                            cbs_rows.period_code,
                            cbs_rows.dimensions
                        from raw.cbs_rows
                        where cbs_rows.release_id = subset.release_id
                    ) as missing
                    where
                        jsonb_array_length(subset.dimensions) = (
                            select count(*)
                            from jsonb_to_recordset(subset.dimensions) as dimension (key text, kind text)
                            where (
                                select true from raw.cbs_codes as codes
                                where
                                    codes.release_id = subset.release_id
                                    and codes.dimension_key = dimension.key
                                    and codes.code = case
                                        when dimension.kind = 'period' then missing.period_code
                                        else missing.dimensions ->> dimension.key
                                    end
                            )
                        )
                    having count(*) > 0
                )
            end,
            case
                when subset.measure_count < subset.declared_measure_count then (
                    select
                        format(
                            '%s of the %s columns (such as %s)',
                            count(*), source.measure_count, min(missing.stem)
                        )
                    from (
                        select regexp_replace(measures.measure_key, '_[0-9]+$', '') as stem
                        from raw.cbs_measures as measures
                        where measures.release_id = source.release_id
                        except all
                        select regexp_replace(measures.measure_key, '_[0-9]+$', '') as stem
                        from raw.cbs_measures as measures
                        where measures.release_id = subset.release_id
                    ) as missing
                    having count(*) > 0
                )
            end,
            case
                when
                    subset.modified_at = source.modified_at
                    and subset.row_count * subset.measure_count < source.row_count * source.measure_count
                    then format(
                        '%s of the %s cells',
                        source.row_count * source.measure_count - subset.row_count * subset.measure_count,
                        source.row_count * source.measure_count
                    )
            end
        ) as omission
    from releases as subset
    inner join raw.cbs_releases as source
        on
            subset.table_id = source.table_id
            and subset.is_stand_in = source.is_stand_in
            and subset.release_id != source.release_id
    where source.landed_at is not null
)

select
    table_id,
    min(release_id) as release_id,
    min(source_release_id) as source_release_id,
    min(omission) as omission
from omissions
where omission is not null
group by table_id, least(release_id, source_release_id), greatest(release_id, source_release_id)
having count(*) = 1;

-- 86059NED has a Code and a Naam column for each of about 25 regional classifications. The position of the
-- province's pair varies between releases, so it is identified by its values.
create or replace view raw.cbs_municipalities as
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

create or replace view live.municipalities as
select
    municipality_code,
    municipality_name,
    province_code,
    province_name
from raw.cbs_municipalities
where release_id = (
    -- Fall back to an earlier release if the newest has no province codes, or is a selection.
    select releases.release_id
    from raw.cbs_whole_releases as releases
    where
        releases.table_id = '86059NED'
        and exists (
            select from raw.cbs_rows as areas
            where areas.release_id = releases.release_id and areas.texts::text ~ '"PV[0-9]{2} *"'
        )
    order by
        releases.release_id in (
            select selections.release_id from raw.cbs_selections as selections
            where selections.table_id = '86059NED'
        ),
        releases.recency
    limit 1
);

create or replace view live.region_boundaries as
select
    region_code,
    case when region_code like 'PV%' then 'province' else 'municipality' end as region_level,
    region_name,
    geometry
from raw.cbs_boundaries;

create or replace view live.cbs_tables as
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

create or replace view live.cbs_replay as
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

-- The energy balance up to the current position of its latest replay. Provisional: it is not audited.
create or replace view live.cbs_energy_supply as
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
