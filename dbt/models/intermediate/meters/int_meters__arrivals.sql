{{ config(meta={'avoids': ['sort']}) }}

with readings as not materialized (
    select
        *,
        gas_read_at != read_at
        and gas_read_at not between read_at - {{ gas_slack() }} and read_at + {{ gas_slack() }} as is_stray,
        coalesce(import_t1_wh, import_t2_wh, export_t1_wh, export_t2_wh) is not null as has_electricity
    from {{ ref('stg_meters__readings') }}
    where {{ has_arrived('read_at', 'read_at', 'week_at') }}
),

-- One pass serves both fuels.
event_days as materialized (
    select
        meter_id,
        has_electricity,
        {{ utc_day('read_at') }} as starts_at,
        case when gas_dm3 is not null and not is_stray then {{ utc_day('gas_read_at') }} end as gas_starts_at,
        min(read_at) as first_at,
        max(read_at) as last_at,
        min(gas_read_at) as gas_first_at,
        max(gas_read_at) as gas_last_at,
        min(load_id) as first_load_id,
        max(load_id) as last_load_id,
        count(*) as readings,
        bit_or({{ fields_read(registers('electricity'), 'serial') }}) as fields,
        bit_or({{ fields_read(registers('gas'), 'gas_serial') }}) as gas_fields,
        bool_or(has_clock_fault) as has_clock_fault,
        bool_or(is_stray) as has_strays
    from readings
    group by meter_id, has_electricity, starts_at, gas_starts_at
),

new_strays as (
    select
        meter_id,
        gas_read_at,
        gas_dm3,
        gas_serial,
        min(load_id) as load_id
    from readings
    where
        is_stray and gas_dm3 is not null
        and exists (
            select from event_days
            where event_days.has_strays
        )
    group by meter_id, gas_read_at, gas_dm3, gas_serial
)

select
    meter_id,
    'electricity' collate "C" as fuel,
    starts_at,
    first_at,
    last_at,
    first_load_id,
    last_load_id,
    readings,
    fields,
    has_clock_fault,
    null::bigint as stray_gas_dm3,
    null as stray_gas_serial
from event_days
where has_electricity

union all

select
    meter_id,
    'gas' as fuel,
    gas_starts_at as starts_at,
    gas_first_at as first_at,
    gas_last_at as last_at,
    first_load_id,
    last_load_id,
    readings,
    gas_fields as fields,
    has_clock_fault,
    null as stray_gas_dm3,
    null as stray_gas_serial
from event_days
where gas_starts_at is not null

union all

select
    meter_id,
    'gas' as fuel,
    {{ utc_day('gas_read_at') }} as starts_at,
    gas_read_at as first_at,
    gas_read_at as last_at,
    load_id as first_load_id,
    load_id as last_load_id,
    1 as readings,
    {{ fields_read(registers('gas'), 'gas_serial') }} as fields,
    false as has_clock_fault,
    gas_dm3 as stray_gas_dm3,
    gas_serial as stray_gas_serial
from new_strays
where not exists (
    select from {{ source('settlement', 'stray_gas_readings') }} as known
    where
        known.meter_id = new_strays.meter_id
        and known.gas_read_at = new_strays.gas_read_at
        and known.gas_dm3 = new_strays.gas_dm3
        and known.gas_serial is not distinct from new_strays.gas_serial
)
