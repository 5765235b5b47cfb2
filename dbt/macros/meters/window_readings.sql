{# A gas reading that lies further than this from its event's `read_at` is a stray. #}
{% macro gas_slack() -%}
    interval '24 hours'
{%- endmacro %}


{# The readings of one fuel in the read range of each of `windows`, from claimed loads only.

   Raw has no index by meter. settlement.reading_days tells which weeks and loads can hold the rows; they go
   into the query as constants, so that PostgreSQL unpacks those blocks only. It has no statistics on
   their contents, and takes a range to leave almost no rows unless that is hidden in a coalesce. #}
{% macro window_readings(windows, fuel) %}
{% set is_gas = fuel == 'gas' %}
{% set read_at = 'gas_read_at' if is_gas else 'read_at' %}
{% set slack = gas_slack() if is_gas else "interval '0'" %}
{% set columns %}
    meter_id, {{ read_at }} as read_at, {{ 'gas_serial' if is_gas else 'serial' }} as serial,
    {{ registers(fuel) | join(', ') }}
{% endset %}
{% set readings = ref('stg_meters__readings') %}
{% set weeks_query %}
    with days as (
        select
            day.starts_at,
            min(greatest(day.first_at, windows.read_from)) as first_at,
            max(least(day.last_at, windows.read_to)) as last_at,
            min(day.first_load_id) as first_load_id,
            max(day.last_load_id) as last_load_id
        from {{ windows }} as windows
        cross join lateral (
            select * from {{ source('settlement', 'reading_days') }}
            where meter_id = windows.meter_id and fuel = windows.fuel
                and starts_at between {{ utc_day('windows.read_from') }} and windows.read_to
            offset 0
        ) as day
        where windows.fuel = '{{ fuel }}'
        group by day.starts_at
    )
    select week, min(first_at), max(last_at), min(first_load_id), max(last_load_id)
    from days, generate_series(
        date_trunc('week', first_at - {{ slack }}, 'UTC'), last_at + {{ slack }}, interval '168 hours'
    ) as week
    group by week
{% endset %}
{% set weeks = run_query(weeks_query).rows if is_building() else [] %}
(
    select windows.*, reading.read_at, reading.serial, {{ registers(fuel) | join(', ') }}
    from (
        select {{ columns }} from {{ source('settlement', 'stray_gas_readings') if is_gas else readings }}
        where {{ is_gas }}
        {% for week, first_at, last_at, first_load_id, last_load_id in weeks %}
        union all
        select {{ columns }} from {{ readings }}
        where week_at = '{{ week }}' and load_id between {{ first_load_id }} and {{ last_load_id }}
            and coalesce({{ read_at }} between '{{ first_at }}' and '{{ last_at }}', false)
            and coalesce({{ registers(fuel) | join(', ') }}) is not null
            and {{ is_claimed() }}
        {% endfor %}
    ) as reading
    inner join {{ windows }} as windows
        on reading.meter_id = windows.meter_id and reading.read_at between windows.read_from and windows.read_to
    where windows.fuel = '{{ fuel }}'
)
{% endmacro %}


{# Rows that landed after the batch began wait for the next one. #}
{% macro is_claimed() -%}
    load_id not in (
        select load_id from {{ source('raw', 'pending_loads') }}
        except select load_id from {{ source('settlement', 'claimed_loads') }}
    )
{%- endmacro %}


{# Whether the work tables upstream exist: they do not while dbt only parses or compiles. #}
{% macro is_building() %}
    {{ return(execute and flags.WHICH in ['build', 'run']) }}
{% endmacro %}
