{# The percentage of the sum of `weight` in rows that meet `condition`. Truncated, so that 100 means all. #}
{% macro compute_share_pct(weight, condition) -%}
    trunc(
        100.0 * coalesce(sum({{ weight }}) filter (where {{ condition }}), 0) / nullif(sum({{ weight }}), 0),
        1
    )
{%- endmacro %}

{# Select the measured and reported share of a municipality's `flows` in the quarter-hour at `starts_at`. #}
{% macro select_quality_shares(municipality_code, starts_at, flows) -%}
    select
        {{ compute_share_pct('energy_wh', 'quality = ' ~ quality('measured')) }} as measured_pct,
        {{ compute_share_pct('energy_wh', 'quality = ' ~ quality('reported')) }} as reported_pct
    from (
        select
            day.electricity_quality[slot] as quality,
            {%- for flow in flows %}
            coalesce(day.{{ flow }}_t1_wh[slot], 0) + coalesce(day.{{ flow }}_t2_wh[slot], 0)
            {{- ' +' if not loop.last }}
            {%- endfor %} as energy_wh
        -- meter_days has the index on date and municipality that meter_quarters lacks.
        from {{ source('settlement', 'meter_days') }} as daily
        cross join lateral (
            select *, (extract(epoch from {{ starts_at }} - stored.starts_at) / 900)::integer + 1 as slot
            from {{ source('settlement', 'meter_quarters') }} as stored
            where stored.meter_id = daily.meter_id and stored.local_date = daily.local_date
            limit 1
        ) as day
        where
            daily.municipality_code = {{ municipality_code }}
            and daily.local_date = ({{ starts_at }} at time zone {{ get_local_timezone() }})::date
    ) as meter_quarters
{%- endmacro %}
