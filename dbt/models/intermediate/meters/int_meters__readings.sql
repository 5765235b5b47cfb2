{{ config(meta={'indexed': ['series_id, position'], 'avoids': ['nestloop', 'mergejoin', 'hashagg']}) }}

with events as materialized (
    select
        window_id,
        read_at,
        serial,
        {{ registers('electricity') | join(', ') }},
        null::bigint as gas_dm3
    from {{ window_readings(ref('int_meters__troubled'), 'electricity') }} as electricity
    union all
    select
        window_id,
        read_at,
        serial,
        {% for name in registers('electricity') %}
            null as {{ name }},
        {% endfor %}
        gas_dm3
    from {{ window_readings(ref('int_meters__troubled'), 'gas') }} as gas
),

serials as (
    select
        window_id,
        read_at,
        serial,
        max(serial) over (
            partition by window_id order by read_at groups between 1 preceding and 1 preceding
        ) as serial_before
    from events
    where serial is not null
    group by window_id, read_at, serial
),

-- Where the old and the new meter share an instant, the old one comes first.
serial_changes as (
    select
        *,
        serial != lag(serial) over in_order as is_change,
        row_number() over in_order as place
    from serials
    window in_order as (partition by window_id order by read_at, serial is distinct from serial_before, serial)
),

devices as (
    select
        window_id,
        read_at,
        serial,
        count(*) filter (where is_change) over (partition by window_id order by place) as device
    from serial_changes
),

-- A missing serial is the previous one, or else the first.
with_device as (
    select
        events.*,
        coalesce(
            devices.device, max(devices.device) over (partition by events.window_id order by events.read_at), 0
        ) as device,
        {{ microseconds('events.read_at') }} as read_us,
        {{ ceiling_per_hour('windows.fuel', 'period.capacity_kw') }} as ceiling_per_hour
    from events
    inner join {{ ref('int_meters__troubled') }} as windows on events.window_id = windows.window_id
    left join devices
        on events.window_id = devices.window_id and events.read_at = devices.read_at and events.serial = devices.serial
    left join {{ source('settlement', 'register_periods') }} as period
        on
            windows.meter_id = period.meter_id
            and {{ local_date('events.read_at') }} between period.valid_from and period.valid_to - 1
),

unpivoted as (
    select
        -- A series is one register of one device in one window.
        (window_id::bigint << 35) + (device << 3) as device_id,
        window_id,
        read_at,
        read_us,
        ceiling_per_hour,
        serial is not null as has_serial,
        generate_series(1, 5) as register,
        unnest(array[{{ registers() | join(', ') }}]) as value
    from with_device
),

readings as materialized (
    select
        device_id + register as series_id,
        read_us,
        value,
        min(window_id) as window_id,
        min(register) as register,
        min(read_at) as read_at,
        min(ceiling_per_hour) as ceiling_per_hour,
        bool_or(has_serial) as has_serial,
        count(*) over (partition by device_id + register, read_us) > 1 as is_disputed
    from unpivoted
    where value is not null
    group by device_id + register, read_us, value
),

-- The nearest undisputed reading on each side, as the array of its instant, value and ceiling.
neighbours as (
    select
        *,
        {% set neighbour = 'array[read_us, value, ceiling_per_hour::numeric]' %}
        max({{ neighbour }}) filter (where not is_disputed) over (partition by series_id order by read_us) as earlier,
        min({{ neighbour }}) filter (where not is_disputed)
            over (partition by series_id order by read_us desc) as later,
        min(read_at) over (partition by series_id) as series_from,
        max(read_at) over (partition by series_id) as series_to
    from readings
    where series_id in (
        select disputed.series_id from readings as disputed
        where disputed.is_disputed
    )
),

disputes as (
    select
        reading.series_id,
        reading.read_us,
        reading.value,
        coalesce(to_timestamp(earlier.read_us / 1e6), reading.series_from) as dispute_from,
        coalesce(to_timestamp(later.read_us / 1e6), reading.series_to) as dispute_to,
        row_number() over (
            partition by reading.series_id, reading.read_us
            order by
                ({{ fits_after('earlier', 'reading') }} is true)::integer
                + ({{ fits_after('reading', 'later') }} is true)::integer desc,
                reading.value desc
        ) > 1 as is_lost
    from neighbours as reading
    {% for side in ['earlier', 'later'] %}
        cross join lateral (
            select
                reading.register,
                reading.{{ side }}[1]::bigint as read_us,
                reading.{{ side }}[2]::bigint as value,
                reading.{{ side }}[3]::float8 as ceiling_per_hour
        ) as {{ side }}
    {% endfor %}
    where reading.is_disputed
)

select
    series_id,
    readings.window_id,
    readings.register,
    readings.read_at,
    read_us,
    value,
    readings.ceiling_per_hour,
    readings.has_serial,
    disputes.dispute_from,
    disputes.dispute_to,
    disputes.is_lost is true as is_lost,
    -- Zeros are set aside: they have no position.
    case
        when value > 0 and disputes.is_lost is not true
            then count(*) filter (where value > 0 and disputes.is_lost is not true) over in_order
    end as position
from readings
left join disputes using (series_id, read_us, value)
window in_order as (partition by series_id order by read_us, value rows unbounded preceding)
