{{ config(meta={'indexed': ['series_id, position'], 'avoids': ['nestloop', 'mergejoin']}) }}

-- Only a series that had a fall can have one in the second pass.
select
    reading.series_id,
    reading.window_id,
    reading.register,
    reading.read_at,
    reading.read_us,
    reading.value,
    reading.ceiling_per_hour,
    reading.position as first_position,
    row_number() over (partition by reading.series_id order by reading.position) as position
from {{ ref('int_meters__readings') }} as reading
left join {{ rejected_positions(ref('int_meters__first_suspects')) }} as rejected
    on reading.series_id = rejected.series_id and reading.position = rejected.position
where
    reading.position is not null
    and rejected.position is null
    and reading.series_id in (select fall.series_id from {{ ref('int_meters__first_suspects') }} as fall)
