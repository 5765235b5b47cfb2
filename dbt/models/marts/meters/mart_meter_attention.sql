{{ config(
    materialized='incremental', incremental_strategy='replace', full_refresh=false,
    indexes=[{'columns': ['severity', 'last_at']}, {'columns': ['meter_id']}]
) }}

with findings as (
    select
        meter_id,
        case
            when finding = 'rejected' then 'rejected_readings'
            when finding = 'large' then 'large_meter'
            when reason = 'gap' then 'uncounted_steps'
            else 'swapped'
        end as issue,
        min(read_at) as first_at,
        max(read_at) as last_at,
        count(distinct read_at) as occurrences,
        string_agg(distinct reason, ', ') || ' in ' || string_agg(distinct register, ', ') as detail
    from {{ ref('fct_meter_finding') }}
    group by meter_id, issue
),

-- A meter that reports once a day must not count as silent after one day.
silent as (
    select
        meter_id,
        'silent' as issue,
        last_read_at as first_at,
        now() as last_at,
        1 as occurrences,
        coalesce('nothing since ' || {{ local_date('last_read_at') }}, 'registered, but never read') as detail
    from {{ ref('dim_meter') }}
    where last_read_at is null or last_read_at < now() - interval '48 hours'
),

bad_clock as (
    select
        meter_id,
        'bad_clock' as issue,
        min(first_at) as first_at,
        max(last_at) as last_at,
        count(distinct starts_at) as occurrences,
        'the time of receipt was used' as detail
    from {{ source('settlement', 'reading_days') }}
    where has_clock_fault
    group by meter_id
),

-- Any 48 hours of constant import contain a whole such day, so only the adjacent days' quarters are read.
flat_days as (
    select
        meter_id,
        flat_import_wh,
        unnest(range_agg(daterange(local_date, local_date + 1))) as dates
    from {{ source('settlement', 'meter_days') }}
    where flat_import_wh is not null
    group by meter_id, flat_import_wh
),

flat_ranges as (
    select
        flat_days.meter_id,
        flat_days.flat_import_wh,
        unnest(
            adjacent.ranges
            + tstzmultirange(tstzrange({{ day_start('lower(dates)') }}, {{ day_start('upper(dates)') }}))
        ) as flat_range
    from flat_days
    cross join lateral (
        select
            coalesce(range_agg(tstzrange(quarter.starts_at, quarter.starts_at + interval '15 minutes')), '{}')
                as ranges
        from {{ ref('fct_meter_quarter_hour') }} as quarter
        where
            quarter.meter_id = flat_days.meter_id
            and quarter.local_date in (lower(flat_days.dates) - 1, upper(flat_days.dates))
            and quarter.import_wh = flat_days.flat_import_wh and quarter.electricity_quality = 'measured'
    ) as adjacent
),

stuck as (
    select
        meter_id,
        'stuck' as issue,
        min(lower(flat_range)) as first_at,
        max(upper(flat_range)) as last_at,
        count(*) as occurrences,
        'took ' || string_agg(distinct flat_import_wh::text, ' or ') || ' Wh in every quarter-hour' as detail
    from flat_ranges
    where upper(flat_range) - lower(flat_range) >= interval '48 hours'
    group by meter_id
),

issues as (
    {% for name in ['findings', 'silent', 'bad_clock', 'stuck'] %}
        select * from {{ name }}
        {% if not loop.last %}union all{% endif %}
    {% endfor %}
)

select
    issues.meter_id,
    meter.municipality_code,
    issues.issue,
    case
        when issues.issue in ('silent', 'stuck') then 1
        when issues.issue in ('swapped', 'uncounted_steps', 'bad_clock') then 2
        else 3
    end as severity,
    coalesce(issues.first_at, issues.last_at) as first_at,
    issues.last_at,
    issues.occurrences,
    issues.detail
from issues
inner join {{ ref('dim_meter') }} as meter on issues.meter_id = meter.meter_id
