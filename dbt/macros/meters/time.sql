{% macro local_date(instant) -%}
    (({{ instant }}) at time zone {{ get_local_timezone() }})::date
{%- endmacro %}

{% macro day_start(date) -%}
    (({{ date }})::timestamp at time zone {{ get_local_timezone() }})
{%- endmacro %}

{% macro utc_day(instant) -%}
    date_bin('1 day', {{ instant }}, timestamptz 'epoch')
{%- endmacro %}

{% macro quarter_start(instant) -%}
    date_bin('15 minutes', {{ instant }}, timestamptz 'epoch')
{%- endmacro %}

{# Arithmetic on readings uses whole microseconds since 1970. Floats hold them exactly until 2106. #}
{% macro microseconds(instant) -%}
    (date_part('epoch', {{ instant }}) * 1e6)::bigint
{%- endmacro %}

{% macro quarter_us() -%}
    900000000::bigint
{%- endmacro %}

{# Quarter-hours are numbered from 1970 too. #}
{% macro quarter_number(instant) -%}
    (date_part('epoch', {{ instant }}) / 900)::integer
{%- endmacro %}
