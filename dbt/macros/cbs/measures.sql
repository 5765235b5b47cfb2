{# Select the current release of `table_id`, with a column per name in `measure_names` (seed cbs_columns). #}
{% macro select_cbs_measures(table_id, measure_names) -%}
    select
        cbs_rows.period_code,
        cbs_rows.dimensions
        {%- for name in measure_names %},
        cbs_rows.numbers[(releases.positions ->> '{{ name }}')::integer] as {{ name }}
        {%- endfor %}
    from {{ ref('int_cbs__releases') }} as releases
    inner join {{ ref('stg_cbs__rows') }} as cbs_rows on releases.release_id = cbs_rows.release_id
    where releases.table_id = '{{ table_id }}' and releases.is_current
{%- endmacro %}

{% macro is_balance_synthetic() -%}
    exists (
        select from {{ ref('int_cbs__releases') }} as releases
        where releases.table_id = '83140ENG' and releases.is_current and releases.is_stand_in
    )
{%- endmacro %}

{# The rounding error of the eight top-level carriers and their total, which are each rounded to 0.1 PJ. #}
{% macro get_carrier_tolerance_pj() -%}
    0.45
{%- endmacro %}

{# Return `value` of the previous year within `partition`, or null if that year is missing. #}
{% macro get_previous_year_value(value, partition='true') -%}
    max({{ value }}) over (
        partition by ({{ partition }})::text order by year range between 1 preceding and 1 preceding
    )
{%- endmacro %}

{% macro compute_percentage(numerator, denominator) -%}
    round(100 * ({{ numerator }}) / nullif(abs({{ denominator }}), 0), 2)
{%- endmacro %}

{# Dependent models are planned immediately, before autovacuum would analyze this one. #}
{% macro analyze_table() -%}
    {%- if model.config.materialized != 'replaced_view' %}analyze {{ this }}{% endif -%}
{%- endmacro %}
