{#- The pre-hook makes the months pending whose measured shares were never computed. -#}
{{ config(
    incremental_strategy='append',
    pre_hook='{% if is_incremental() %}
        delete from {{ this }} where meters > 0 and measured_days_pct is null
    {% endif %}',
    post_hook='{{ delete_outdated_months() }}',
) }}

with pending as (

    {{ select_pending_area_months() }}

),

quarters as (

    select
        *,
        nullif(greatest(export_wh - coalesce(import_wh, 0), 0), 0) as surplus_wh
    from {{ source('settlement', 'area_quarters') }}

)

select
    pending.municipality_code,
    pending.month_date,
    peaks.peak_import_kw,
    peaks.peak_import_at,
    peaks.peak_feed_back_kw,
    peaks.peak_feed_back_at,
    peaks.feed_back_hours,
    peaks.feed_back_wh,
    peaks.earliest_feed_back_time,
    peaks.latest_feed_back_time,
    peaks.meters,
    pending.version,
    import_shares.measured_pct as peak_import_measured_pct,
    import_shares.reported_pct as peak_import_reported_pct,
    feed_back_shares.measured_pct as peak_feed_back_measured_pct,
    feed_back_shares.reported_pct as peak_feed_back_reported_pct,
    month_shares.measured_days_pct
from pending
cross join
    lateral (
        select
            max(area.import_wh) * 0.004 as peak_import_kw,
            -- Arrays compare element by element: the highest quarter-hour, and of ties the earliest.
            to_timestamp(-(
                max(array[area.import_wh, -date_part('epoch', area.starts_at)::bigint])
                filter (where area.import_wh is not null)
            )[2]) as peak_import_at,
            max(area.surplus_wh) * 0.004 as peak_feed_back_kw,
            to_timestamp(-(
                max(array[area.surplus_wh, -date_part('epoch', area.starts_at)::bigint])
                filter (where area.surplus_wh is not null)
            )[2]) as peak_feed_back_at,
            count(area.surplus_wh) * 0.25 as feed_back_hours,
            coalesce(sum(area.surplus_wh), 0)::bigint as feed_back_wh,
            min((area.starts_at at time zone {{ get_local_timezone() }})::time)
            filter (where area.surplus_wh is not null) as earliest_feed_back_time,
            max((area.starts_at at time zone {{ get_local_timezone() }})::time)
            filter (where area.surplus_wh is not null) as latest_feed_back_time,
            max(area.electricity_meters) as meters
        from quarters as area
        where
            area.municipality_code = pending.municipality_code
            and area.starts_at >= pending.month_date::timestamp at time zone {{ get_local_timezone() }}
            and area.starts_at
            < (pending.month_date + interval '1 month') at time zone {{ get_local_timezone() }}
    ) as peaks
cross join
    lateral (  -- noqa: ST05
        {{ select_quality_shares('pending.municipality_code', 'peaks.peak_import_at', ['import']) }}
    ) as import_shares
cross join
    lateral (  -- noqa: ST05
        {{ select_quality_shares(
            'pending.municipality_code', 'peaks.peak_feed_back_at', ['import', 'export']
        ) }}
    ) as feed_back_shares
cross join
    lateral (
        select
            {{ compute_share_pct('1', 'daily.electricity_quality = ' ~ quality('measured')) }}
                as measured_days_pct
        from {{ source('settlement', 'meter_days') }} as daily
        where
            daily.municipality_code = pending.municipality_code
            and daily.local_date = any({{ list_month_dates('pending.month_date') }})
            and daily.electricity_quarters > 0
    ) as month_shares
