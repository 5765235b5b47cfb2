{{ config(indexes=[{'columns': ['municipality_code', 'month_date']}]) }}

with pending as (

    {{ select_pending_area_months() }}

)

select
    days.meter_id,
    pending.municipality_code,
    pending.month_date,
    pending.version,
    days.first_date,
    days.last_date,
    days.import_wh,
    days.export_wh,
    days.gas_dm3,
    days.import_days,
    days.gas_days
from pending
cross join
    lateral (
        select
            daily.meter_id,
            min(daily.local_date) filter (where daily.electricity_quarters > 0) as first_date,
            max(daily.local_date) filter (where daily.electricity_quarters > 0) as last_date,
            sum(daily.import_wh)::bigint as import_wh,
            sum(daily.export_wh)::bigint as export_wh,
            sum(daily.gas_dm3)::bigint as gas_dm3,
            sum(daily.electricity_quarters::float / daily.quarter_hours)
            filter (where daily.import_wh is not null) as import_days,
            sum(daily.gas_quarters::float / daily.quarter_hours) as gas_days
        from {{ source('settlement', 'meter_days') }} as daily
        where
            daily.municipality_code = pending.municipality_code
            and daily.local_date = any({{ list_month_dates('pending.month_date') }})
        group by daily.meter_id
    ) as days
