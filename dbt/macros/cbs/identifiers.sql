{# StatLine pads codes and texts with spaces, and writes a dot for null. #}
{% macro trim_cbs_text(text) -%}
    nullif(nullif(btrim({{ text }}), ''), '.')
{%- endmacro %}

{# Null for the divisions that dim_region leaves out, such as parts of the country and energy regions. #}
{% macro parse_region_level(code) -%}
    case
        when {{ code }} ~ '^NL0[01]$' then 'country'
        when {{ code }} ~ '^PV[0-9A-Z]{2}$' then 'province'
        when {{ code }} ~ '^GM[0-9A-Z]{4}$' then 'municipality'
        when {{ code }} ~ '^WK[0-9]{4}[0-9A-Z]{2}$' then 'district'
        when {{ code }} ~ '^BU[0-9]{4}[0-9A-Z]{4}$' then 'neighbourhood'
    end
{%- endmacro %}
