{{ config(meta={'avoids': ['nestloop', 'mergejoin']}) }}

with rejected as (
    select * from {{ rejected_positions(ref('int_meters__first_suspects')) }} as first_pass
    union all
    select
        survivor.series_id,
        survivor.first_position as position,
        second_pass.reason
    from {{ rejected_positions(ref('int_meters__second_suspects')) }} as second_pass
    inner join {{ ref('int_meters__survivors') }} as survivor
        on second_pass.series_id = survivor.series_id and second_pass.position = survivor.position
),

judged as (
    select
        reading.*,
        case when reading.is_lost then 'conflict' else rejected.reason end as reason
    from {{ ref('int_meters__readings') }} as reading
    left join rejected on reading.series_id = rejected.series_id and reading.position = rejected.position
),

-- Each row learns the position of the nearest accepted value above zero on either side.
bracketed as (
    select
        *,
        max(position) filter (where reason is null)
            over (partition by series_id order by read_us rows unbounded preceding) as position_before,
        min(position) filter (where reason is null)
            over (partition by series_id order by read_us desc rows unbounded preceding) as position_after,
        first_value(read_at) over (partition by series_id order by read_us desc rows unbounded preceding) as series_to
    from judged
    where
        series_id in (
            select zero.series_id from {{ ref('int_meters__readings') }} as zero
            where zero.value = 0
        )
        and series_id in (
            select other.series_id from {{ ref('int_meters__readings') }} as other
            where other.position = 1
        )
),

-- Zeros that precede every other value are not among these, and stand as they are.
zeros as (
    select
        zero.series_id,
        zero.read_us,
        earlier.read_at as from_at,
        coalesce(later.read_at, zero.series_to) as to_at,
        coalesce(later.value < earlier.value, false) as is_inside_fall
    from bracketed as zero
    inner join {{ ref('int_meters__readings') }} as earlier
        on zero.series_id = earlier.series_id and zero.position_before = earlier.position
    left join {{ ref('int_meters__readings') }} as later
        on zero.series_id = later.series_id and zero.position_after = later.position
    where zero.value = 0 and not zero.is_lost
)

select
    judged.series_id,
    judged.window_id,
    judged.register,
    judged.read_at,
    judged.read_us,
    judged.value,
    judged.ceiling_per_hour,
    judged.has_serial,
    coalesce(judged.reason, case when not zeros.is_inside_fall then 'zero' end) as reason,
    least(judged.dispute_from, zeros.from_at) as tie_from,
    greatest(judged.dispute_to, zeros.to_at) as tie_to
from judged
left join zeros on judged.series_id = zeros.series_id and judged.read_us = zeros.read_us
