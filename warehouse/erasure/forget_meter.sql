-- Remove `meter` from all settled data. The caller holds the batch lock, and has erased the meter's events
-- from before `erased_before`; the next batch settles the remaining events.
create or replace function settlement.forget_meter(meter text, erased_before timestamptz default 'infinity')
returns void language plpgsql as $function$
begin
    create temporary table erased_shares as
    select *, -1 as sign from settlement.meter_quarters where meter_id = meter;
    delete from settlement.meter_quarters where meter_id = meter;
    delete from settlement.meter_days where meter_id = meter;
    perform settlement.add_to_areas('erased_shares');
    drop table erased_shares;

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
