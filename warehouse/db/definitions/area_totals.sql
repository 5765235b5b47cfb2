-- Update the area totals after the caller has changed meter_quarters and meter_days.
-- `shares` has the columns of meter_quarters and a `sign`: 1 for added quarter-hours, -1 for removed ones.
-- Its arrays may be slices, which then begin at starts_at. With `is_checked`, raise an error if the
-- quarter-hours of an affected municipality and date do not sum to its daily total.
create or replace function settlement.add_to_areas(shares regclass, is_checked boolean default true)
returns void language plpgsql as $function$
declare
    mismatch record;
begin
    execute format($query$
        create temporary table area_changes as
        with quarters as (
            select
                municipality_code, starts_at, local_date, sign,
                starts_with(meter_id, '{{ simulated_meter_id_prefix }}') as is_simulated,
                generate_subscripts(coalesce(electricity_quality, gas_quality), 1) as quarter_index,
                unnest(import_t1_wh) as import_t1_wh, unnest(import_t2_wh) as import_t2_wh,
                unnest(export_t1_wh) as export_t1_wh, unnest(export_t2_wh) as export_t2_wh,
                unnest(gas_dm3) as gas_dm3
            from %s
        ),
        flows as (
            select
                municipality_code, starts_at, local_date, sign, is_simulated, quarter_index, gas_dm3,
                coalesce(import_t1_wh + import_t2_wh, import_t1_wh, import_t2_wh) as import_wh,
                coalesce(export_t1_wh + export_t2_wh, export_t1_wh, export_t2_wh) as export_wh
            from quarters
        )
        select
            municipality_code, local_date,
            starts_at + (quarter_index - 1) * interval '15 minutes' as starts_at,
            sum(sign * import_wh) as import_wh, sum(sign * export_wh) as export_wh,
            sum(sign * gas_dm3) as gas_dm3, sum(sign) as meters,
            sum(sign) filter (where import_wh is not null) as import_meters,
            sum(sign) filter (where export_wh is not null) as export_meters,
            sum(sign) filter (where coalesce(import_wh, export_wh) is not null) as electricity_meters,
            sum(sign) filter (where gas_dm3 is not null) as gas_meters,
            sum(sign) filter (where is_simulated and import_wh is not null) as simulated_import_meters,
            sum(sign) filter (where is_simulated and export_wh is not null) as simulated_export_meters,
            sum(sign) filter (where is_simulated and gas_dm3 is not null) as simulated_gas_meters
        from flows
        where coalesce(import_wh, export_wh, gas_dm3) is not null
        group by municipality_code, local_date, flows.starts_at, quarter_index
    $query$, shares);
    analyze area_changes;

    with previous_totals as (
        delete from settlement.area_quarters as area using area_changes as change
        where area.starts_at = change.starts_at and area.municipality_code = change.municipality_code
        returning area.*
    ),
    addends as (
        select * from previous_totals
        union all
        select
            starts_at, import_wh, export_wh, gas_dm3, meters,
            import_meters, export_meters, electricity_meters, gas_meters, municipality_code,
            simulated_import_meters, simulated_export_meters, simulated_gas_meters
        from area_changes
    )
    insert into settlement.area_quarters
    select
        starts_at,
        case when sum(import_meters) > 0 then sum(import_wh) end,
        case when sum(export_meters) > 0 then sum(export_wh) end,
        case when sum(gas_meters) > 0 then sum(gas_dm3) end,
        sum(meters), coalesce(sum(import_meters), 0), coalesce(sum(export_meters), 0),
        coalesce(sum(electricity_meters), 0), coalesce(sum(gas_meters), 0), municipality_code,
        coalesce(sum(simulated_import_meters), 0), coalesce(sum(simulated_export_meters), 0),
        coalesce(sum(simulated_gas_meters), 0)
    from addends
    group by starts_at, municipality_code
    having sum(meters) > 0
    order by starts_at, municipality_code;

    execute format($query$
        create temporary table area_dates as
        select
            local_date, municipality_code,
            local_date::timestamp at time zone '{{ local_timezone }}' as starts_at,
            (local_date + 1)::timestamp at time zone '{{ local_timezone }}' as ends_at
        from %s
        group by local_date, municipality_code
    $query$, shares);
    analyze area_dates;

    delete from settlement.area_days as area using area_dates as affected
    where area.local_date = affected.local_date and area.municipality_code = affected.municipality_code;

    insert into settlement.area_days
    select affected.local_date, affected.municipality_code, totals.*
    from area_dates as affected
    cross join lateral (
        select
            sum(day.import_wh), sum(day.export_wh), sum(day.gas_dm3), count(*),
            count(*) filter (where day.estimated_quarters > 0),
            count(*) filter (where day.electricity_quality in (2, 4) or day.gas_quality in (2, 4)),
            count(*) filter (where exists (
                select from settlement.findings as finding
                where finding.meter_id = day.meter_id
                    and finding.read_at >= affected.starts_at and finding.read_at < affected.ends_at
            ))
        from settlement.meter_days as day
        where day.local_date = affected.local_date and day.municipality_code = affected.municipality_code
        having count(*) > 0
    ) as totals;

    -- The quarter-hours are running sums and the days were recomputed, so the two sides are independent.
    select affected.* into mismatch
    from area_dates as affected
    left join settlement.area_days as day using (local_date, municipality_code)
    where (day.import_wh, day.export_wh, day.gas_dm3)::record is distinct from (
        select (sum(area.import_wh)::bigint, sum(area.export_wh)::bigint, sum(area.gas_dm3)::bigint)
        from settlement.area_quarters as area
        where area.municipality_code = affected.municipality_code
            and area.starts_at >= affected.starts_at and area.starts_at < affected.ends_at
    )
    limit 1;
    if found and is_checked then
        raise 'Quarter-hour and daily totals of municipality % differ on %: run `stroomlijn batch --rebuild`',
            mismatch.municipality_code, mismatch.local_date;
    end if;
    drop table area_changes, area_dates;
end;
$function$;

-- Settled rows before the watermark, and live rows from the watermark on.
create or replace view serving.area_quarter_hour as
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

-- Dutch grid operators publish no value from fewer than MIN_PUBLISHED_CONNECTION_COUNT connections.
-- Each value has its own connection count, and there are no totals from which to derive a suppressed one.
-- Simulated meters count as connections only while no real meter is settled. In the collation "C", every id
-- has the prefix if the lowest and the highest have it, which takes two index look-ups.
create or replace view published.area_quarter_hour with (security_barrier) as
with fleet as materialized (
    select
        starts_with(min(meter_id), '{{ simulated_meter_id_prefix }}')
        and starts_with(max(meter_id), '{{ simulated_meter_id_prefix }}') as is_simulated
    from settlement.meter_days
),

counted_quarters as (
    select
        area.municipality_code,
        area.starts_at,
        area.import_wh,
        area.export_wh,
        area.gas_dm3,
        area.meters,
        area.import_meters - case when fleet.is_simulated then 0 else area.simulated_import_meters end
            as import_connections,
        area.export_meters - case when fleet.is_simulated then 0 else area.simulated_export_meters end
            as export_connections,
        area.gas_meters - case when fleet.is_simulated then 0 else area.simulated_gas_meters end
            as gas_connections
    from settlement.area_quarters as area
    cross join fleet
)

select
    municipality_code,
    starts_at,
    case when import_connections >= {{ min_connection_count }} then import_wh end as import_wh,
    case when export_connections >= {{ min_connection_count }} then export_wh end as export_wh,
    case when gas_connections >= {{ min_connection_count }} then gas_dm3 end as gas_dm3,
    meters,
    true as is_settled
from counted_quarters
where starts_at < (select cut.cut_at from raw.settlement_cut as cut);
