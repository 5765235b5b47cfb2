-- How many of import_meters, export_meters and gas_meters are simulated.
alter table settlement.area_quarters
add column simulated_import_meters integer not null default 0,
add column simulated_export_meters integer not null default 0,
add column simulated_gas_meters integer not null default 0;

with quarters as (
    select
        municipality_code,
        starts_at as day_starts_at,
        generate_subscripts(coalesce(electricity_quality, gas_quality), 1) as quarter_index,
        unnest(import_t1_wh) as import_t1_wh,
        unnest(import_t2_wh) as import_t2_wh,
        unnest(export_t1_wh) as export_t1_wh,
        unnest(export_t2_wh) as export_t2_wh,
        unnest(gas_dm3) as gas_dm3
    from settlement.meter_quarters
    where meter_id like 'SIM-%'
),

simulated_counts as (
    select
        municipality_code,
        day_starts_at + (quarter_index - 1) * interval '15 minutes' as starts_at,
        count(coalesce(import_t1_wh, import_t2_wh)) as import_meters,
        count(coalesce(export_t1_wh, export_t2_wh)) as export_meters,
        count(gas_dm3) as gas_meters
    from quarters
    group by municipality_code, day_starts_at, quarter_index
)

update settlement.area_quarters as area
set
    simulated_import_meters = simulated_counts.import_meters,
    simulated_export_meters = simulated_counts.export_meters,
    simulated_gas_meters = simulated_counts.gas_meters
from simulated_counts
where
    area.starts_at = simulated_counts.starts_at
    and area.municipality_code = simulated_counts.municipality_code;
