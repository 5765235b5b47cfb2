-- The Dutch days with any time in [from_at, to_at), with their first and last quarter, counted from 1970.
-- The planner would take an inlined series for a thousand rows, and size its hash tables for that.
create function settlement.dutch_days(from_at timestamptz, to_at timestamptz)
returns table (local_date date, first_quarter integer, last_quarter integer)
language plpgsql immutable parallel safe rows 2 as $function$
declare
    starts_at timestamptz;
    ends_at timestamptz := date_trunc('day', from_at, 'Europe/Amsterdam');
begin
    while ends_at < to_at loop
        starts_at := ends_at;
        local_date := starts_at at time zone 'Europe/Amsterdam';
        ends_at := (local_date + 1)::timestamp at time zone 'Europe/Amsterdam';
        first_quarter := date_part('epoch', starts_at) / 900;
        last_quarter := date_part('epoch', ends_at) / 900 - 1;
        return next;
    end loop;
end;
$function$;

-- Bring the area totals in step with meter_quarters and meter_days, which the caller has changed.
-- `shares` has the columns of meter_quarters and a `sign`: 1 for quarters that came, -1 for those that went.
-- Its arrays may be slices, which then begin at starts_at.
create function settlement.add_to_areas(shares regclass, is_checked boolean default true)
returns void language plpgsql as $function$
declare
    fault record;
begin
    execute format($query$
        create temporary table area_changes as
        with quarters as (
            select
                municipality_code, starts_at, local_date, sign,
                generate_subscripts(coalesce(electricity_quality, gas_quality), 1) as slot,
                unnest(import_t1_wh) as import_t1_wh, unnest(import_t2_wh) as import_t2_wh,
                unnest(export_t1_wh) as export_t1_wh, unnest(export_t2_wh) as export_t2_wh,
                unnest(gas_dm3) as gas_dm3
            from %s
        ),
        flows as (
            select
                municipality_code, starts_at, local_date, sign, slot, gas_dm3,
                coalesce(import_t1_wh + import_t2_wh, import_t1_wh, import_t2_wh) as import_wh,
                coalesce(export_t1_wh + export_t2_wh, export_t1_wh, export_t2_wh) as export_wh
            from quarters
        )
        select
            municipality_code, local_date, starts_at + (slot - 1) * interval '15 minutes' as starts_at,
            sum(sign * import_wh) as import_wh, sum(sign * export_wh) as export_wh,
            sum(sign * gas_dm3) as gas_dm3, sum(sign) as meters,
            sum(sign) filter (where import_wh is not null) as import_meters,
            sum(sign) filter (where export_wh is not null) as export_meters,
            sum(sign) filter (where coalesce(import_wh, export_wh) is not null) as electricity_meters,
            sum(sign) filter (where gas_dm3 is not null) as gas_meters
        from flows
        where coalesce(import_wh, export_wh, gas_dm3) is not null
        group by municipality_code, local_date, flows.starts_at, slot
    $query$, shares);
    analyze area_changes;

    with before as (
        delete from settlement.area_quarters as area using area_changes as change
        where area.starts_at = change.starts_at and area.municipality_code = change.municipality_code
        returning area.*
    ),
    parts as (
        select * from before
        union all
        select
            starts_at, import_wh, export_wh, gas_dm3, meters,
            import_meters, export_meters, electricity_meters, gas_meters, municipality_code
        from area_changes
    )
    insert into settlement.area_quarters
    select
        starts_at,
        case when sum(import_meters) > 0 then sum(import_wh) end,
        case when sum(export_meters) > 0 then sum(export_wh) end,
        case when sum(gas_meters) > 0 then sum(gas_dm3) end,
        sum(meters), coalesce(sum(import_meters), 0), coalesce(sum(export_meters), 0),
        coalesce(sum(electricity_meters), 0), coalesce(sum(gas_meters), 0), municipality_code
    from parts
    group by starts_at, municipality_code
    having sum(meters) > 0
    order by starts_at, municipality_code;

    execute format($query$
        create temporary table area_dates as
        select
            local_date, municipality_code,
            local_date::timestamp at time zone 'Europe/Amsterdam' as starts_at,
            (local_date + 1)::timestamp at time zone 'Europe/Amsterdam' as ends_at
        from %s
        group by local_date, municipality_code
    $query$, shares);
    analyze area_dates;

    delete from settlement.area_days as area using area_dates as touched
    where area.local_date = touched.local_date and area.municipality_code = touched.municipality_code;

    insert into settlement.area_days
    select touched.local_date, touched.municipality_code, totals.*
    from area_dates as touched
    cross join lateral (
        select
            sum(day.import_wh), sum(day.export_wh), sum(day.gas_dm3), count(*),
            count(*) filter (where day.estimated_quarters > 0),
            count(*) filter (where day.electricity_quality in (2, 4) or day.gas_quality in (2, 4)),
            count(*) filter (where exists (
                select from settlement.findings as finding
                where finding.meter_id = day.meter_id
                    and finding.read_at >= touched.starts_at and finding.read_at < touched.ends_at
            ))
        from settlement.meter_days as day
        where day.local_date = touched.local_date and day.municipality_code = touched.municipality_code
        having count(*) > 0
    ) as totals;

    -- The quarters are running sums and the days were counted afresh, so this is a real comparison.
    select touched.* into fault
    from area_dates as touched
    left join settlement.area_days as day using (local_date, municipality_code)
    where (day.import_wh, day.export_wh, day.gas_dm3)::record is distinct from (
        select (sum(area.import_wh)::bigint, sum(area.export_wh)::bigint, sum(area.gas_dm3)::bigint)
        from settlement.area_quarters as area
        where area.municipality_code = touched.municipality_code
            and area.starts_at >= touched.starts_at and area.starts_at < touched.ends_at
    )
    limit 1;
    if found and is_checked then
        raise 'The quarters of % on % do not add up to its meters'' days: run `stroomlijn batch --rebuild`',
            fault.municipality_code, fault.local_date;
    end if;
    drop table area_changes, area_dates;
end;
$function$;

-- Take a meter out of all that was settled. The caller holds the batch's lock, and has erased the meter's
-- events from before `erased_before`; the next batch settles those that are left.
create function settlement.forget_meter(meter text, erased_before timestamptz default 'infinity')
returns void language plpgsql as $function$
begin
    create temporary table forgotten_shares as
    select *, -1 as sign from settlement.meter_quarters where meter_id = meter;
    delete from settlement.meter_quarters where meter_id = meter;
    delete from settlement.meter_days where meter_id = meter;
    perform settlement.add_to_areas('forgotten_shares');
    drop table forgotten_shares;

    delete from settlement.findings where meter_id = meter;
    delete from settlement.ties where meter_id = meter;
    delete from settlement.changes where meter_id = meter;
    delete from settlement.due where meter_id = meter;
    delete from settlement.meters where meter_id = meter;
    delete from settlement.register_periods where meter_id = meter;
    delete from settlement.stray_gas_readings where meter_id = meter and gas_read_at < erased_before;
    delete from settlement.reading_days where meter_id = meter and last_at < erased_before;
    update settlement.reading_days set first_at = erased_before
    where meter_id = meter and first_at < erased_before;

    insert into settlement.register_periods
    select meter_id, valid_from, valid_to, municipality_code, dwelling_type, has_solar, capacity_kw
    from raw.meter_register_periods where meter_id = meter;

    insert into settlement.meters
    select meter, min(first_at), max(last_at)
    from (
        select first_at, last_at from settlement.reading_days where meter_id = meter
        union all
        select starts_at, ends_at from raw.meter_usage where meter_id = meter
    ) as remaining
    having count(*) > 0;

    insert into settlement.due (meter_id, fuel, from_at, to_at)
    select meter_id, unnest(array['electricity', 'gas']), first_read_at, last_read_at
    from settlement.meters where meter_id = meter;
end;
$function$;
