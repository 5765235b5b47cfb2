{{ config(meta={'avoids': ['nestloop', 'mergejoin']}) }}

{% set troubled = ref('int_meters__troubled') %}
{% set verdicts = ref('int_meters__verdicts') %}

-- An anchor is an accepted reading in no tie, old or new: what lies before it is judged without what lies
-- after it. With two anchors on each side of each edge, a window gives what the whole history would.
with ties as (
    select
        window_id,
        register,
        range_agg(tstzrange(from_at, to_at, '[]')) as spans
    from (
        select
            window_id,
            register,
            from_at,
            to_at
        from {{ ref('int_meters__ties') }}
        union all
        select
            windows.window_id,
            stored.register,
            stored.from_at,
            stored.to_at
        from {{ troubled }} as windows
        inner join {{ source('settlement', 'ties') }} as stored
            on
                windows.meter_id = stored.meter_id and windows.fuel = stored.fuel
                and windows.read_from <= stored.to_at and windows.read_to >= stored.from_at
    ) as all_ties
    group by window_id, register
),

-- Which registers, and whether serials, were read beyond the window.
beyond as materialized (
    select
        windows.*,
        coalesce(days.earlier_fields, 0) as fields_before,
        coalesce(days.later_fields, 0) as fields_after
    from {{ troubled }} as windows
    cross join lateral (
        select
            bit_or(day.fields) filter (where day.first_at < windows.read_from) as earlier_fields,
            bit_or(day.fields) filter (where day.last_at > windows.read_to) as later_fields
        from {{ source('settlement', 'reading_days') }} as day
        where day.meter_id = windows.meter_id and day.fuel = windows.fuel
    ) as days
),

-- A serial holds until the next, so readings without one anchor nothing while their device is in doubt.
serials as (
    select
        beyond.window_id,
        case when bit_or(beyond.fields_before) & 1 = 1 then min(reading.read_at) end as known_from,
        case
            when bool_or(reading.read_at between beyond.due_from and beyond.due_to)
                then coalesce(
                    min(reading.read_at) filter (where reading.read_at > beyond.due_to),
                    case when bit_or(beyond.fields_after) & 1 = 1 then timestamptz 'infinity' end
                )
        end as unchanged_from
    from {{ verdicts }} as reading
    inner join beyond on reading.window_id = beyond.window_id
    where reading.has_serial
    group by beyond.window_id
),

readings as (
    select
        reading.window_id,
        reading.register,
        case
            when reading.read_at < beyond.write_from then -2
            when reading.read_at < beyond.due_from then -1
            when reading.read_at <= beyond.due_to then 0
            when reading.read_at < beyond.write_to then 1
            else 2
        end as zone,
        reading.reason is null
        and (ties.spans @> reading.read_at) is not true
        and (
            reading.read_at
            < case when reading.read_at < beyond.due_from then serials.known_from else serials.unchanged_from end
        ) is not true as is_anchor
    from {{ verdicts }} as reading
    inner join beyond on reading.window_id = beyond.window_id
    left join ties on reading.window_id = ties.window_id and reading.register = ties.register
    left join serials on reading.window_id = serials.window_id
),

margins as (
    select
        window_id,
        register,
        min(zone) as first_zone,
        max(zone) as last_zone,
        count(*) filter (where is_anchor and zone = -2) >= 2 as has_outer_before,
        count(*) filter (where is_anchor and zone = -1) >= 2 as has_inner_before,
        count(*) filter (where is_anchor and zone = 1) >= 2 as has_inner_after,
        count(*) filter (where is_anchor and zone = 2) >= 2 as has_outer_after
    from readings
    group by window_id, register
),

registers as (
    select
        beyond.window_id,
        margins.has_outer_before,
        margins.has_inner_before,
        margins.has_inner_after,
        margins.has_outer_after,
        coalesce(margins.first_zone, 2) as first_zone,
        coalesce(margins.last_zone, -2) as last_zone,
        beyond.fields_before & (1 << number) > 0 as has_earlier,
        beyond.fields_after & (1 << number) > 0 as has_later
    from beyond
    cross join generate_series(1, 5) as number
    left join margins on beyond.window_id = margins.window_id and number = margins.register
),

-- A register needs no anchors at an edge that it does not cross.
too_narrow as (
    select window_id
    from registers
    where
        (
            (has_earlier or first_zone = -2) and (has_later or last_zone > -2)
            and (has_inner_before and (has_outer_before or not has_earlier)) is not true
        ) or (
            (has_later or last_zone = 2) and (has_earlier or first_zone < 2)
            and (has_inner_after and (has_outer_after or not has_later)) is not true
        )
)

select
    windows.*,
    case
        when windows.archived is not null then 'archived'
        -- By now the window holds all that the meter ever sent.
        when windows.attempt > 5 then 'settled'
        when windows.window_id in (select too_narrow.window_id from too_narrow) then 'too_narrow'
        else 'settled'
    end as outcome
from {{ ref('int_meters__windows') }} as windows
