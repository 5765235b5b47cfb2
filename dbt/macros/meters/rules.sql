{# Rule 1: a register's value at an instant, rounded down, and held level outside the step. Products that
   could pass 64 bits go through numeric, which is as exact and much slower. #}
{% macro value_at(at_us, from_us, to_us, from_value, to_value) -%}
    {%- set rise = '(' ~ to_value ~ ' - ' ~ from_value ~ ')' -%}
    {%- set elapsed = '(' ~ to_us ~ ' - ' ~ from_us ~ ')' -%}
    case
        when {{ at_us }} <= {{ from_us }} then {{ from_value }}
        when {{ at_us }} >= {{ to_us }} then {{ to_value }}
        when abs({{ rise }}::float8) * {{ elapsed }} < 9e18
            then {{ from_value }} + {{ rise }} * ({{ at_us }} - {{ from_us }}) / {{ elapsed }}
        else {{ from_value }} + div({{ rise }}::numeric * ({{ at_us }} - {{ from_us }}), {{ elapsed }})::bigint
    end
{%- endmacro %}


{# Rule 3: the rise is not negative, and within the ceiling for the time elapsed. #}
{% macro fits(rise, elapsed_us, ceiling_per_hour, interval_us) -%}
    (
        {{ rise }} >= 0
        and ({{ rise }})::float8 * 3.6e9 <= {{ ceiling_per_hour }} * greatest({{ elapsed_us }}, {{ interval_us }})
    )
{%- endmacro %}


{# The same for two rows of int_meters__readings. The later one has the ceiling. #}
{% macro fits_after(earlier, later) -%}
    {{ fits(
        later ~ '.value - ' ~ earlier ~ '.value', later ~ '.read_us - ' ~ earlier ~ '.read_us',
        later ~ '.ceiling_per_hour', interval_us(later ~ '.register')
    ) }}
{%- endmacro %}


{# The longest step that is `measured`. #}
{% macro interval_us(register) -%}
    case
        when {{ register }} = 5 then {{ threshold('gas_interval_seconds') }}000000
        else {{ threshold('electricity_interval_seconds') }}000000::bigint
    end
{%- endmacro %}


{% macro max_gap_us() -%}
    ({{ threshold('max_gap_days') }} * 86400000000)
{%- endmacro %}


{% macro ceiling_per_hour(fuel, capacity_kw) -%}
    case
        when {{ fuel }} = 'gas' then {{ threshold('gas_ceiling_dm3_per_hour') }}
        else coalesce({{ capacity_kw }}, {{ threshold('default_capacity_kw') }}) * 1000::float8
    end
{%- endmacro %}


{# Ten times the largest capacity that can be registered. Below it, no sum can overflow. #}
{% macro is_possible(amount, elapsed_us) -%}
    {{ fits(amount, elapsed_us, '1e10::float8', quarter_us()) }}
{%- endmacro %}


{# Rule 1: what a step adds to the quarter whose number is in the column `quarter`. #}
{% macro quarter_use(from_us, to_us, from_value, to_value) -%}
    {{ value_at('(quarter + 1) * ' ~ quarter_us(), from_us, to_us, from_value, to_value) }}
    - {{ value_at('quarter * ' ~ quarter_us(), from_us, to_us, from_value, to_value) }}
{%- endmacro %}
