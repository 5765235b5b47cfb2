{# The registers in the event's order, which numbers them from 1; or those of one fuel. #}
{% macro registers(fuel=none) %}
    {% set electricity = ['import_t1_wh', 'import_t2_wh', 'export_t1_wh', 'export_t2_wh'] %}
    {{ return({'electricity': electricity, 'gas': ['gas_dm3'], none: electricity + ['gas_dm3']}[fuel]) }}
{% endmacro %}

{% macro register_number(name) -%}
    {{ registers().index(name) + 1 }}
{%- endmacro %}

{% macro register_name(number) -%}
    (array['{{ registers() | join("', '") }}'])[{{ number }}]
{%- endmacro %}

{% macro fuel_of(number) -%}
    case when {{ number }} = 5 then 'gas' else 'electricity' end
{%- endmacro %}

{# The `fields` of settlement.reading_days, for one reading. #}
{% macro fields_read(names, serial='null') -%}
    (({{ serial }} is not null)::integer
    {%- for name in names %} | (({{ name }} is not null)::integer << {{ register_number(name) }}){% endfor %})
{%- endmacro %}

{# Qualities are stored as numbers that rise as they stray from a measurement. #}
{% macro quality(name) -%}
    {{ {'measured': 1, 'reported': 2, 'estimated': 3, 'edited': 4}[name] }}::smallint
{%- endmacro %}

{% macro quality_name(number) -%}
    (array['measured', 'reported', 'estimated', 'edited'])[{{ number }}]
{%- endmacro %}

{# Both tariffs together: null only if both are. #}
{% macro both_tariffs(flow, prefix='') -%}
    coalesce(
        {{ prefix }}{{ flow }}_t1_wh + {{ prefix }}{{ flow }}_t2_wh,
        {{ prefix }}{{ flow }}_t1_wh,
        {{ prefix }}{{ flow }}_t2_wh
    )
{%- endmacro %}
