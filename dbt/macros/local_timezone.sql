{# LOCAL_TIMEZONE as a string literal. warehouse/batch/dbt_project.py sets the variable. #}
{% macro get_local_timezone() -%}
    '{{ var("local_timezone") }}'
{%- endmacro %}
