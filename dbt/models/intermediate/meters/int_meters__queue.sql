{{ config(materialized='transaction') }}

{% set redo = redone_dates() %}

{% if var('is_first_round', true) %}
    insert into {{ source('settlement', 'batches') }} (started_at, is_backfill, events)
    select
        coalesce(min(claimed_at), now()) as started_at,
        {{ var('is_backfill', false) }} as is_backfill,
        coalesce(sum(events), 0) as events
    from {{ ref('int_meters__loads') }};
{% endif %}

create temporary table arrived_spans on commit drop as
with spans as (
    select
        meter_id,
        fuel,
        first_at,
        last_at
    from {{ ref('int_meters__arrivals') }}
    {% for fuel in ['electricity', 'gas'] %}
        union all
        select
            meter_id,
            '{{ fuel }}' as fuel,
            min(starts_at) as first_at,
            max(ends_at) as last_at
        from {{ ref('stg_meters__usage') }}
        where {{ has_arrived('starts_at', 'ends_at') }} and coalesce({{ registers(fuel) | join(', ') }}) is not null
        group by meter_id, {{ utc_day('starts_at') }}
    {% endfor %}
)

-- Spans that are less than a day apart become one.
select
    meter_id,
    fuel,
    unnest(range_agg(tstzrange(first_at, last_at + interval '1 day'))) as padded
from spans
group by meter_id, fuel;

insert into {{ source('settlement', 'due') }} (meter_id, fuel, from_at, to_at)
select
    meter_id,
    fuel,
    lower(padded) as from_at,
    upper(padded) - interval '1 day' as to_at
from arrived_spans;

insert into {{ source('settlement', 'meters') }} as known
select
    meter_id,
    min(lower(padded)) as first_read_at,
    max(upper(padded)) - interval '1 day' as last_read_at
from arrived_spans
group by meter_id
on conflict (meter_id) do update set
    first_read_at = least(known.first_read_at, excluded.first_read_at),
    last_read_at = greatest(known.last_read_at, excluded.last_read_at);

insert into {{ source('settlement', 'reading_days') }} as known
select
    starts_at,
    min(first_at) as first_at,
    max(last_at) as last_at,
    min(first_load_id) as first_load_id,
    max(last_load_id) as last_load_id,
    sum(readings) as readings,
    bit_or(fields) as fields,
    bool_or(has_clock_fault) as has_clock_fault,
    meter_id,
    fuel
from {{ ref('int_meters__arrivals') }}
group by meter_id, fuel, starts_at
order by meter_id, fuel, starts_at
on conflict (meter_id, fuel, starts_at) do update set
    first_at = least(known.first_at, excluded.first_at),
    last_at = greatest(known.last_at, excluded.last_at),
    first_load_id = least(known.first_load_id, excluded.first_load_id),
    last_load_id = greatest(known.last_load_id, excluded.last_load_id),
    readings = {{ 'greatest(known.readings, excluded.readings)' if redo else 'known.readings + excluded.readings' }},
    fields = known.fields | excluded.fields,
    has_clock_fault = known.has_clock_fault or excluded.has_clock_fault;

insert into {{ source('settlement', 'stray_gas_readings') }}
select
    meter_id,
    first_at,
    stray_gas_dm3,
    stray_gas_serial
from {{ ref('int_meters__arrivals') }}
where stray_gas_dm3 is not null;

{{ take_registrations() }}

{% if redo %}
    {{ redo_days(redo[0], redo[1]) }}
{% endif %}

insert into {{ source('settlement', 'claimed_loads') }}
select load_id from {{ ref('int_meters__loads') }};

-- These two are small and change wholly each night, faster than autovacuum would notice.
analyze {{ source('settlement', 'due') }}, {{ source('settlement', 'claimed_loads') }};
