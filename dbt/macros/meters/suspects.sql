{# Rule 3, one pass: a row per fall in `standing`, with the positions that it rejects and the stretch that
   was looked at. `standing` numbers each series' readings without holes, and is indexed on that `position`.

   Nearly every suspect ends within a few readings, so both are first followed a short way. The falls that
   are left share a budget per register and day, which keeps a register that runs backwards at 1 Hz from
   taking quadratic time. Up to three such falls a day, it allows the full seven days at 1 Hz. #}
{% macro suspects(standing) %}
{% set short_way = 16 %}
{% set daily_budget = 2000000 %}
{% set reach = "interval '1 day' * " ~ threshold('glitch_max_days') %}

with falls as materialized (
    select *
    from (
        select
            series_id, window_id, register, position, read_at, value,
            lag(value) over (partition by series_id order by position) as value_before
        from {{ standing }}
        where position is not null
    ) as steps
    where value < value_before
),

followed_briefly as materialized (
    select falls.*, lengths.*
    from falls
    cross join lateral {{ _suspect_lengths(standing, 'falls', short_way, reach) }} as lengths
),

budgeted as (
    select
        *,
        {{ daily_budget }} / count(*) over (partition by window_id, register, {{ utc_day('read_at') }}) as budget
    from followed_briefly
    where coalesce(low_length, high_length) is null
),

followed as (
    select
        series_id, window_id, register, position, read_at, low_length, high_length, false as is_long
    from followed_briefly
    where coalesce(low_length, high_length) is not null
    union all
    select
        series_id, window_id, register, position, read_at, lengths.low_length, lengths.high_length, true
    from budgeted
    cross join lateral {{ _suspect_lengths(standing, 'budgeted', 'budgeted.budget', reach) }} as lengths
)

select
    fall.series_id,
    fall.window_id,
    fall.register,
    fall.read_at,
    case when fall.high_length = shorter.length
        then int8range(fall.position - fall.high_length, fall.position)
    end as too_high,
    case when fall.low_length = shorter.length
        then int8range(fall.position, fall.position + fall.low_length)
    end as too_low,
    least(
        case when shorter.length is null then high.read_at - {{ reach }} else earliest.read_at end,
        case when fall.is_long then {{ utc_day('fall.read_at') }} end
    ) as from_at,
    greatest(
        case when shorter.length is null then fall.read_at + {{ reach }} else latest.read_at end,
        case when fall.is_long then {{ utc_day('fall.read_at') }} + interval '1 day' end
    ) as to_at
from followed as fall
cross join lateral (select least(fall.low_length, fall.high_length) as length) as shorter
cross join lateral (
    select read_at from {{ standing }} where series_id = fall.series_id and position = fall.position - 1 limit 1
) as high
{% for name, order in [('earliest', 'asc'), ('latest', 'desc')] %}
left join lateral (
    select read_at from {{ standing }}
    where series_id = fall.series_id
        and position between fall.position - 1 - shorter.length and fall.position + shorter.length
    order by position {{ order }}
    limit 1
) as {{ name }} on true
{% endfor %}
{% endmacro %}


{# How many readings each suspect of a fall has; null if it does not end within `most` readings and `reach`. #}
{% macro _suspect_lengths(standing, fall, most, reach) %}
(
    select
        (
            select case when later.read_at <= low.read_at + {{ reach }} then later.position - low.position end
            from {{ standing }} as later
            where later.series_id = low.series_id
                and later.position between low.position + 1 and low.position + {{ most }}
                and ({{ fits_after('high', 'later') }} or later.read_at > low.read_at + {{ reach }})
            order by later.position
            limit 1
        ) as low_length,
        (
            select case when earlier.read_at >= high.read_at - {{ reach }} then high.position - earlier.position end
            from {{ standing }} as earlier
            where earlier.series_id = low.series_id
                and earlier.position between high.position - {{ most }} and high.position - 1
                and ({{ fits_after('earlier', 'low') }} or earlier.read_at < high.read_at - {{ reach }})
            order by earlier.position desc
            limit 1
        ) as high_length
    from {{ standing }} as high, {{ standing }} as low
    where high.series_id = {{ fall }}.series_id and high.position = {{ fall }}.position - 1
        and low.series_id = {{ fall }}.series_id and low.position = {{ fall }}.position
    offset 0
)
{% endmacro %}


{# The positions that a pass rejected, each once. #}
{% macro rejected_positions(suspects) %}
(
    select series_id, position, min(reason) as reason
    from (
        {% for reason in ['too_high', 'too_low'] %}
        select series_id, generate_series(lower(run), upper(run) - 1) as position, '{{ reason }}' as reason
        from (select series_id, unnest(range_agg({{ reason }})) as run from {{ suspects }} group by series_id) as runs
        {{ 'union all' if not loop.last }}
        {% endfor %}
    ) as rejected
    group by series_id, position
)
{% endmacro %}
