{# The Dutch days that `stroomlijn batch --from --to` or `--rebuild` settles again, as two dates, or none. #}
{% macro redone_dates() %}
    {{ return(var('redo', none)) }}
{% endmacro %}


{# A condition for the raw rows of this round's loads, and of the days to redo. The bounds are constants,
   which lets PostgreSQL skip blocks and, given `week_at`, partitions. #}
{% macro has_arrived(starts_at, ends_at, week_at=none) %}
    {% set loads = ref('int_meters__loads') %}
    {% set query %}
        select min(load_id), max(load_id), min(first_at), max(last_at), range_agg(int8range(load_id, load_id + 1))::text
        from {{ loads }}
        having count(first_at) > 0
    {% endset %}
    {% set new = run_query(query).rows if is_building() else [] %}
    {% set may_be_new %}
        false
        {% for first_id, last_id, first_at, last_at, ids in new %}
            or load_id between {{ first_id }} and {{ last_id }}
            and {{ in_weeks(week_at, "'" ~ first_at ~ "'", "'" ~ last_at ~ "'") }}
            and coalesce(load_id <@ int8multirange '{{ ids }}', false)
        {% endfor %}
    {% endset %}
    {% if redone_dates() %}
        {% set from_at = day_start("date '" ~ redone_dates()[0] ~ "'") %}
        {% set to_at = day_start("date '" ~ redone_dates()[1] ~ "' + 1") %}
        ({{ may_be_new }} or {{ in_weeks(week_at, from_at, to_at) }})
        and ({{ may_be_new }} or {{ ends_at }} >= {{ from_at }} and {{ starts_at }} < {{ to_at }} and {{ is_claimed() }})
    {% else %}
        ({{ may_be_new }})
    {% endif %}
{% endmacro %}


{% macro in_weeks(week_at, from_at, to_at) -%}
    {% if week_at %}
        {{ week_at }} between date_trunc('week', ({{ from_at }})::timestamptz, 'UTC') and {{ to_at }}
    {% else %}
        true
    {% endif %}
{%- endmacro %}


{# Copy the periods of newly registered meters, and queue the days on which they differ from those before:
   another capacity judges the readings again, and another municipality only moves the figures. #}
{% macro take_registrations() %}
    create temporary table new_periods on commit drop as
    select meter_id, valid_from, valid_to, municipality_code, dwelling_type, has_solar, capacity_kw
    from {{ source('raw', 'meter_register_periods') }}
    where meter_id = any(array(
        select distinct meter_id from {{ source('raw', 'meter_registrations') }}
        {% if not redone_dates() %}
            where load_id = any(array(select load_id from {{ ref('int_meters__loads') }} where first_at is null))
        {% endif %}
    ));
    analyze new_periods;

    with old_periods as (
        delete from {{ source('settlement', 'register_periods') }}
        where meter_id in (select meter_id from new_periods)
        returning *
    ),
    versions as (
        select *, true as is_new from new_periods
        union all
        select *, false from old_periods
    ),
    settings as (
        select
            meter_id,
            setting.fuel,
            coalesce(range_agg(daterange(valid_from, valid_to)) filter (where is_new), '{}') as new_dates,
            coalesce(range_agg(daterange(valid_from, valid_to)) filter (where not is_new), '{}') as old_dates
        from versions
        cross join lateral (values (null, municipality_code), ('electricity', capacity_kw::text))
            as setting (fuel, value)
        where setting.value is not null
        group by meter_id, setting.fuel, setting.value
    )
    insert into {{ source('settlement', 'due') }} (meter_id, fuel, from_at, to_at)
    select meter_id, settings.fuel, span.from_at, span.to_at
    from settings
    inner join {{ source('settlement', 'meters') }} as meter using (meter_id)
    cross join unnest((new_dates - old_dates) + (old_dates - new_dates)) as changed
    cross join lateral (
        select
            greatest({{ day_start('lower(changed)') }}, meter.first_read_at) as from_at,
            least({{ day_start('upper(changed)') }}, meter.last_read_at) as to_at
    ) as span
    where span.from_at <= span.to_at;

    insert into {{ source('settlement', 'register_periods') }} select * from new_periods;
{% endmacro %}


{# Queue every meter for these Dutch days, also where raw is archived, and count the areas afresh. #}
{% macro redo_days(first_date, last_date) %}
    {% set from_at = day_start("date '" ~ first_date ~ "'") %}
    {% set to_at = day_start("date '" ~ last_date ~ "' + 1") %}

    insert into {{ source('settlement', 'due') }} (meter_id, fuel, from_at, to_at)
    select
        meter_id, unnest(array['electricity', 'gas']),
        greatest(first_read_at, {{ from_at }}), least(last_read_at, {{ to_at }})
    from {{ source('settlement', 'meters') }}
    where first_read_at < {{ to_at }} and last_read_at >= {{ from_at }};

    delete from {{ source('settlement', 'area_quarters') }} where starts_at >= {{ from_at }} and starts_at < {{ to_at }};
    delete from {{ source('settlement', 'area_days') }} where local_date between '{{ first_date }}' and '{{ last_date }}';
    create temporary view redone_shares as
    select *, 1 as sign from {{ source('settlement', 'meter_quarters') }}
    where local_date between '{{ first_date }}' and '{{ last_date }}';
    select settlement.add_to_areas('redone_shares', is_checked => false);
    drop view redone_shares;
{% endmacro %}
