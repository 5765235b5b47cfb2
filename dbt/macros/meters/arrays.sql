{% macro nulls(type, length) -%}
    array_fill(null::{{ type }}, array[{{ length }}])
{%- endmacro %}


{# A day's array: `piece` in the slots from `part.first_slot` to `part.last_slot`, and `stored` around it. #}
{% macro splice(stored, piece, part, type, length) -%}
    {%- set blank = nulls(type, length) -%}
    case when {{ part }}.first_slot is null then {{ stored }} else nullif(
        (coalesce({{ stored }}, {{ blank }}))[:{{ part }}.first_slot - 1]
        || ({{ nulls(type, part ~ '.quarters_before') }} || {{ piece }} || {{ blank }})[
            {{ part }}.first_slot:{{ part }}.last_slot
        ]
        || (coalesce({{ stored }}, {{ blank }}))[{{ part }}.last_slot + 1:],
        {{ blank }}
    ) end
{%- endmacro %}


{# The array columns of settlement.meter_quarters. #}
{% macro quarter_arrays() %}
    {{ return(registers() + ['electricity_quality', 'gas_quality']) }}
{% endmacro %}


{# A row of arrays as a row per quarter. In a select list, unnest streams; in a from clause it would not. #}
{% macro unnest_quarters(day) -%}
    (
        select
            generate_subscripts(coalesce({{ day }}.electricity_quality, {{ day }}.gas_quality), 1) as slot
            {%- for name in quarter_arrays() %},
            unnest({{ day }}.{{ name }}) as {{ name }}
            {%- endfor %}
    )
{%- endmacro %}
