{# One side of the window around a span `due` of a `meter`: how far to write, and how far to read. Each is
   meant to lie about four readings further out, going by the three nearest days with readings. That is a
   guess, which int_meters__outcomes checks; every attempt that fails makes the next sixteen times as wide. #}
{% macro margin(side) %}
{% set is_before = side == 'before' %}
{% set edge = 'due.due_from' if is_before else 'due.due_to' %}
{% set outward, outermost, innermost = ('-', 'least', 'greatest') if is_before else ('+', 'greatest', 'least') %}
(
    select
        write_edge,
        write_edge {{ outward }} width as read_edge,
        days = 3 or days > 0 and farthest_at {{ '<' if is_before else '>=' }} write_edge as has_more
    from (
        select
            count(*) as days,
            {{ 'min(first_at)' if is_before else 'max(last_at)' }} as farthest_at,
            {{ outermost }}({{ edge }}, {{ 'max(last_at)' if is_before else 'min(first_at)' }}) as nearest_at,
            case when count(*) = 0 then interval '0' else least(
                interval '30 years',
                16 ^ least(due.attempt, 5) * greatest(
                    (max(last_at) - min(first_at)) * 4 / greatest(sum(readings) - 1, 1),
                    case when due.fuel = 'gas' then interval '150 minutes' else interval '1 hour' end
                )
            ) end as width
        from (
            select first_at, last_at, readings
            from {{ source('settlement', 'reading_days') }}
            where meter_id = due.meter_id and fuel = due.fuel
                {% if is_before %}
                and starts_at <= {{ edge }} and first_at < {{ edge }}
                {% else %}
                and starts_at >= {{ utc_day(edge) }} and last_at > {{ edge }}
                {% endif %}
            order by starts_at {{ 'desc' if is_before else 'asc' }}
            limit 3
        ) as nearest_days
    ) as pace
    cross join lateral (
        select {{ quarter_start(
            innermost ~ '(nearest_at ' ~ outward ~ ' width, '
            ~ outermost ~ '(' ~ edge ~ ', meter.' ~ ('first' if is_before else 'last') ~ '_read_at))'
        ) }} {{ '' if is_before else "+ interval '15 minutes'" }} as write_edge
    ) as written
)
{% endmacro %}
