{# StatLine's period codes: 2024JJ00, 2024HJ01, 2024KW01, 2024MM01, 2024W101, 2024SJ00 and 20240131. #}
{% macro parse_period_grain(code) -%}
    case
        when {{ code }} !~ '^[12][0-9]{3}' then 'other'
        when {{ code }} ~ '^....JJ00$' then 'year'
        when {{ code }} ~ '^....HJ0[12]$' then 'half_year'
        when {{ code }} ~ '^....KW0[1-4]$' then 'quarter'
        when {{ code }} ~ '^....MM(0[1-9]|1[0-2])$' then 'month'
        when {{ code }} ~ '^....W1(0[1-9]|[1-4][0-9]|5[0-3])$' then 'week'
        when {{ code }} ~ '^....SJ00$' then 'school_year'
        when {{ code }} !~ '^....(0[1-9]|1[0-2])[0-3][0-9]$' then 'other'
        when to_char(to_date(left({{ code }}, 6), 'YYYYMM') + right({{ code }}, 2)::integer - 1, 'YYYYMMDD')
            = {{ code }} then 'day'
        else 'other'
    end
{%- endmacro %}

{% macro parse_period_year(code) -%}
    substring({{ code }}, '^[12][0-9]{3}')::integer
{%- endmacro %}

{# Null for a period that `code` alone does not determine, such as a part-week or a four-year average. #}
{% macro parse_period_start(code, grain) -%}
    case {{ grain }}
        when 'year' then make_date(left({{ code }}, 4)::integer, 1, 1)
        when 'half_year' then make_date(left({{ code }}, 4)::integer, right({{ code }}, 2)::integer * 6 - 5, 1)
        when 'quarter' then make_date(left({{ code }}, 4)::integer, right({{ code }}, 2)::integer * 3 - 2, 1)
        when 'month' then make_date(left({{ code }}, 4)::integer, right({{ code }}, 2)::integer, 1)
        when 'week' then to_date(left({{ code }}, 4) || right({{ code }}, 2), 'IYYYIW')
        when 'school_year' then make_date(left({{ code }}, 4)::integer, 8, 1)
        when 'day' then to_date({{ code }}, 'YYYYMMDD')
    end
{%- endmacro %}

{% macro get_period_length(grain) -%}
    case {{ grain }}
        when 'year' then interval '1 year'
        when 'school_year' then interval '1 year'
        when 'half_year' then interval '6 months'
        when 'quarter' then interval '3 months'
        when 'month' then interval '1 month'
        when 'week' then interval '7 days'
        when 'day' then interval '1 day'
    end
{%- endmacro %}
