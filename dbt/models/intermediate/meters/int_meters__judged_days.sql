{{ config(meta={'avoids': ['nestloop', 'mergejoin']}) }}

{% set flows = {1: registers()[0:2], 3: registers()[2:4], 5: registers()[4:]} %}

with counted as (
    select
        step.*,
        generate_series(
            greatest({{ quarter_number('windows.write_from') }}, (step.from_us / {{ quarter_us() }})::integer),
            least({{ quarter_number('windows.write_to') }} - 1, ((step.to_us - 1) / {{ quarter_us() }})::integer)
        ) as quarter
    from {{ ref('int_meters__steps') }} as step
    inner join {{ ref('int_meters__outcomes') }} as windows on step.window_id = windows.window_id
    where windows.outcome = 'settled' and (step.oddity is null or step.oddity = 'large')
),

metered as (
    select
        window_id,
        quarter,
        bool_and(to_us - from_us <= {{ interval_us('register') }}) as is_measured,
    {% for name in registers() %}
        sum({{ quarter_use('from_us', 'to_us', 'from_value', 'to_value') }})
        filter (where register = {{ loop.index }})::bigint as {{ name }}{{ ',' if not loop.last }}
    {% endfor %}
    from counted
    group by window_id, quarter
),

stated as (
    select
        window_id,
        quarter,
        {% for register, names in flows.items() %}
            {% for name in names %}
                sum(t{{ loop.index }}) filter (where register = {{ register }} and is_edit)::bigint
                    as edited_{{ name }},
                sum(t{{ loop.index }}) filter (where register = {{ register }} and not is_edit)::bigint
                    as reported_{{ name }},
            {% endfor %}
        {% endfor %}
        bool_or(is_edit) as is_edited
    from {{ ref('int_meters__usage_quarters') }}
    group by window_id, quarter
),

-- Rule 5: edited, measured, reported, estimated. A flow that a source leaves null falls to the next.
quarters as (
    select
        window_id,
        quarter,
        {% for names in flows.values() %}
            {% set edited = 'stated.edited_' ~ names | join(', stated.edited_') %}
            {% set reported = 'stated.reported_' ~ names | join(', stated.reported_') %}
            {% for name in names %}
                case
                    when coalesce({{ edited }}) is not null then stated.edited_{{ name }}
                    when metered.is_measured and coalesce(metered.{{ names | join(', metered.') }}) is not null
                        then metered.{{ name }}
                    when coalesce({{ reported }}) is not null then stated.reported_{{ name }}
                    else metered.{{ name }}
                end as {{ name }},
            {% endfor %}
        {% endfor %}
        case
            when stated.is_edited then {{ quality('edited') }}
            when metered.is_measured then {{ quality('measured') }}
            when not stated.is_edited then {{ quality('reported') }}
            else {{ quality('estimated') }}
        end as quality
    from metered
    full join stated using (window_id, quarter)
),

slots as (
    select
        windows.window_id,
        day.local_date,
        day.first_quarter + slot as quarter
    from {{ ref('int_meters__troubled') }} as windows
    cross join settlement.dutch_days(windows.write_from, windows.write_to) as day
    inner join generate_series(0, 99) as slot on day.first_quarter + slot <= day.last_quarter
)

select
    slots.window_id,
    slots.local_date,
    0 as quarters_before,
{% for name in registers() + ['quality'] %}
    array_agg(quarters.{{ name }} order by slots.quarter) as {{ name }}{{ ',' if not loop.last }}
{% endfor %}
from slots
left join quarters on slots.window_id = quarters.window_id and slots.quarter = quarters.quarter
group by slots.window_id, slots.local_date
having count(quarters.quality) > 0
