{# The threshold `name` from stroomlijn/metering/thresholds.py, as exported by `stroomlijn env`. #}
{% macro threshold(name) -%}
    {{ env_var('DBT_THRESHOLD_' ~ name | upper) }}
{%- endmacro %}
