{# The fast path: rule 1 on whole readings, for windows in which rules 3 and 4 have nothing to do. It gives
   a row per window and Dutch day, and none for a window that turns out not to be calm. #}
{% macro calm_days(fuel) %}
{% set names = registers(fuel) %}
{% set interval = interval_us(register_number(names[0])) %}
{% set rises %}{% for name in names %}{{ name }} - from_{{ name }}{{ ', ' if not loop.last }}{% endfor %}{% endset %}
{% set candidates %}(select * from {{ ref('int_meters__windows') }} where may_be_calm){% endset %}

with readings as (
    select
        window_id,
        -- A bit each for: the outer and inner margin before, the new span, the inner and outer margin after.
        case
            when read_at < write_from then 1
            when read_at < due_from then 2
            when read_at <= due_to then 4
            when read_at < write_to then 8
            else 16
        end as zone,
        {{ microseconds('read_at') }} as to_us,
        lowest_ceiling_per_hour,
        {{ names | join(', ') }},
        serial
    from {{ window_readings(candidates, fuel) }} as readings
    -- Keeps the window's other columns out of the sort.
    offset 0
),

pairs as (
    select
        *,
        {% for name in names %}
        lag({{ name }}) over in_order as from_{{ name }},
        {% endfor %}
        lag(to_us) over in_order as from_us,
        lag(serial) over in_order as from_serial
    from readings
    window in_order as (partition by window_id order by to_us rows current row)
),

steps as (
    select
        *,
        to_us > from_us
        and to_us - from_us <= {{ max_gap_us() }}
        and (serial is not distinct from from_serial)
        {% for name in names %}
        and ({{ name }} is null) = (from_{{ name }} is null)
        {% endfor %}
        and least({{ rises }}) >= 0
        and {{ fits('greatest(' ~ rises ~ ')', 'to_us - from_us', 'lowest_ceiling_per_hour', interval) }} as is_calm
    from pairs
    -- Leaves out the first reading, and exact duplicates.
    where to_us > from_us or to_us = from_us and (
        serial is distinct from from_serial
        {% for name in names %} or {{ name }} is distinct from from_{{ name }}{% endfor %}
    )
    -- Repeating the order costs nothing, and spares a second full sort below.
    order by window_id
),

step_quarters as (
    select
        *,
        generate_series(
            (from_us / {{ quarter_us() }})::integer,
            (case when is_calm then to_us - 1 else from_us end / {{ quarter_us() }})::integer
        ) as quarter
    from steps
    order by window_id
),

-- Calm registers only rise, so a quarter's use is its highest value less its lowest.
quarters as (
    select
        window_id,
        quarter,
        {% for name in names %}
        max({{ value_at('(quarter + 1) * ' ~ quarter_us(), 'from_us', 'to_us', 'from_' ~ name, name) }})
        - min({{ value_at('quarter * ' ~ quarter_us(), 'from_us', 'to_us', 'from_' ~ name, name) }}) as {{ name }},
        {% endfor %}
        max(to_us - from_us) as longest_us,
        bit_or(case when is_calm then zone else -1 end) as zones
    from step_quarters
    group by window_id, quarter
    order by window_id, quarter
),

-- Calm steps leave no quarter out, and the rows come in order.
spans as (
    select
        window_id,
        min(quarter) as first_quarter,
        max(quarter) as last_quarter,
        bit_or(zones) as zones,
        {% for name in names %}
        array_agg({{ name }}) filter (where {{ name }} is not null) as {{ name }},
        {% endfor %}
        array_agg(
            case when longest_us <= {{ interval }} then {{ quality('measured') }} else {{ quality('estimated') }} end
        ) as quality
    from quarters
    group by window_id
    having bit_or(zones) > 0
),

-- Old readings must lie on both sides of each edge, and no register may step over the window unseen.
closed as (
    select spans.*
    from spans
    inner join {{ candidates }} as windows on spans.window_id = windows.window_id
    where (not windows.has_earlier or spans.zones & 3 = 3)
        and (not windows.has_later or spans.zones & 24 = 24)
        and windows.later_fields & ~{{ fields_read(names, 'true') }} = 0
)

select
    closed.window_id,
    day.local_date,
    greatest(closed.first_quarter - day.first_quarter, 0) as quarters_before,
    {% for name in names + ['quality'] %}
    closed.{{ name }}[day.first_quarter - closed.first_quarter + 1 : day.last_quarter - closed.first_quarter + 1]
        as {{ name }}{{ ',' if not loop.last }}
    {% endfor %}
from closed
cross join settlement.dutch_days(
    to_timestamp(closed.first_quarter * 900::bigint), to_timestamp((closed.last_quarter + 1) * 900::bigint)
) as day
{% endmacro %}
