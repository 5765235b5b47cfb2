-- depends_on: {{ ref('int_meters__queue') }}
{% set reload = var('reload', none) %}

with due as (
    select
        due.meter_id,
        due.fuel,
        due.attempt,
        least(due.from_at, tie.from_at) as due_from,
        greatest(due.to_at, tie.to_at) as due_to
    from {{ source('settlement', 'due') }} as due
    cross join
        lateral (
            select
                min(ties.from_at) as from_at,
                max(ties.to_at) as to_at
            from {{ source('settlement', 'ties') }} as ties
            where
                ties.meter_id = due.meter_id and ties.fuel = due.fuel
                and ties.to_at >= due.from_at - interval '1 hour' and ties.from_at <= due.to_at + interval '1 hour'
        ) as tie
    where
        due.fuel is not null
        {% if reload %}and due.reload_id = '{{ reload.id }}'{% endif %}
),

padded as (
    select
        due.*,
        earlier.write_edge as write_from,
        earlier.read_edge as read_from,
        earlier.has_more as has_earlier,
        later.write_edge as write_to,
        later.read_edge as read_to,
        later.has_more as has_later
    from due
    left join {{ source('settlement', 'meters') }} as meter on due.meter_id = meter.meter_id
    cross join lateral {{ margin('before') }} as earlier
    cross join lateral {{ margin('after') }} as later
),

-- Spans that reach into the same Dutch day become one window.
marked as (
    select
        *,
        coalesce({{ local_date('read_from') }} > {{ local_date('max(read_to) over preceding_spans') }}, true)
            as is_first
    from padded
    window preceding_spans as (
        partition by meter_id, fuel order by read_from rows between unbounded preceding and 1 preceding
    )
),

numbered as (
    select
        *,
        count(*) filter (where is_first) over (partition by meter_id, fuel order by read_from) as island
    from marked
),

merged as (
    select
        meter_id,
        fuel,
        max(attempt) as attempt,
        min(read_from) as read_from,
        min(write_from) as write_from,
        min(due_from) as due_from,
        max(due_to) as due_to,
        max(write_to) as write_to,
        max(read_to) as read_to,
        bool_and(has_earlier) as has_earlier,
        bool_and(has_later) as has_later
    from numbered
    group by meter_id, fuel, island
),

archive as (
    select range_agg(tstzrange(first_at, last_at, '[]')) as spans from {{ source('ops', 'archive_files') }}
),

described as (
    select
        merged.*,
        case
            when
                archive.spans && needed.span
                {% if reload %}and not tstzrange('{{ reload.start }}', '{{ reload.end }}') @> needed.span{% endif %}
                then needed.span
        end as archived,
        exists(
            select from {{ source('settlement', 'ties') }} as ties
            where
                ties.meter_id = merged.meter_id and ties.fuel = merged.fuel
                and ties.to_at >= merged.read_from and ties.from_at <= merged.read_to
        ) as is_tied,
        exists (
            select from {{ source('raw', 'meter_usage') }} as usage
            where
                usage.meter_id = merged.meter_id
                and usage.ends_at > merged.write_from and usage.starts_at < merged.write_to
        ) or merged.meter_id in (
            select usage.meter_id from {{ source('raw', 'reloaded_meter_usage') }} as usage
        ) as has_usage,
        (
            select
                least(
                    min(coalesce(period.capacity_kw, {{ threshold('default_capacity_kw') }})),
                    case
                        when min(period.valid_from) > {{ local_date('merged.read_from') }}
                            then {{ threshold('default_capacity_kw') }}
                    end
                )
            from {{ source('settlement', 'register_periods') }} as period
            where
                period.meter_id = merged.meter_id
                and period.valid_from <= {{ local_date('merged.read_to') }}
                and period.valid_to > {{ local_date('merged.read_from') }}
        ) as lowest_capacity_kw
    from merged
    cross join archive
    cross join lateral (
        select tstzrange(merged.read_from - {{ gas_slack() }}, merged.read_to + {{ gas_slack() }}, '[]') as span
    ) as needed
)

select
    (row_number() over (order by meter_id, fuel, read_from))::integer as window_id,
    meter_id,
    fuel,
    attempt,
    read_from,
    write_from,
    due_from,
    due_to,
    write_to,
    read_to,
    has_earlier,
    has_later,
    archived,
    archived is null and not is_tied and not has_usage as may_be_calm,
    coalesce((
        select bit_or(day.fields) from {{ source('settlement', 'reading_days') }} as day
        where
            described.has_later and day.meter_id = described.meter_id and day.fuel = described.fuel
            and day.starts_at between {{ utc_day('described.due_to') }}
            and described.read_to + interval '1 day' * {{ threshold('max_gap_days') }}
    ), 0) as later_fields,
    {{ ceiling_per_hour('fuel', 'lowest_capacity_kw') }} as lowest_ceiling_per_hour
from described
