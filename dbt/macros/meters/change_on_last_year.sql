{# Render the totals of the aliases `day` and `last_year` with `aggregate`, and the year-over-year change. The
   change covers only the dates present in both years, so that an incomplete month is comparable. #}
{% macro compute_yoy_columns(aggregate='sum') %}
    {% for name, flow in [('import_wh', 'import'), ('export_wh', 'export'), ('gas_dm3', 'gas')] %}
    {{ aggregate }}(day.{{ name }})::bigint as {{ name }},
    {{ aggregate }}(last_year.{{ name }})::bigint as {{ name }}_last_year,
    round(
        100.0 * {{ aggregate }}(day.{{ name }} - last_year.{{ name }})
        / nullif({{ aggregate }}(case when day.{{ name }} is not null then last_year.{{ name }} end), 0),
        1
    ) as {{ flow }}_change_pct{{ ',' if not loop.last }}
    {% endfor %}
{% endmacro %}


{% macro join_previous_year(relation, key) %}
    {{ relation }} as day
    left join {{ relation }} as last_year
        on day.{{ key }} = last_year.{{ key }} and last_year.local_date = (day.local_date - interval '1 year')::date
{% endmacro %}


{% macro truncate_to_month(date) -%}
    date_trunc('month', {{ date }}::timestamp)::date
{%- endmacro %}


{# Select totals per `level` (municipality or province) and `grain` (day or month). #}
{% macro select_area_totals(level, grain) %}
{% set keys = ['province_code', 'province_name'] if level == 'province' else ['municipality_code'] %}
{% set period = truncate_to_month('day.local_date') if grain == 'month' else 'day.local_date' %}

with days as not materialized (
    {% if level == 'province' %}
    select
        coalesce(municipality.province_code, 'unknown') as province_code,
        coalesce(min(municipality.province_name), 'unknown') as province_name,
        area.local_date,
        sum(area.import_wh) as import_wh,
        sum(area.export_wh) as export_wh,
        sum(area.gas_dm3) as gas_dm3,
        sum(area.meters)::integer as meters
    from {{ source('settlement', 'area_days') }} as area
    left join {{ source('live', 'municipalities') }} as municipality
        on area.municipality_code = municipality.municipality_code collate "C"
    group by 1, area.local_date
    {% else %}
    select * from {{ source('settlement', 'area_days') }}
    {% endif %}
)

select
    {% for key in keys %}day.{{ key }}, {% endfor %}
    {{ period }} as {{ 'month_date' if grain == 'month' else 'local_date' }},
    {% set aggregate = 'sum' if grain == 'month' else '' %}
    {% set meters_aggregate = 'max' if grain == 'month' else '' %}
    {{ meters_aggregate }}(day.meters) as meters,
    {{ meters_aggregate }}(last_year.meters) as meters_last_year,
    {{ compute_yoy_columns(aggregate) }}
from {{ join_previous_year('days', keys[0]) }}
{% if grain == 'month' %}
group by {% for key in keys %}day.{{ key }}, {% endfor %}{{ period }}
{% endif %}
{% endmacro %}
