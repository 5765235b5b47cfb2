-- The monthly rows are maintained incrementally. This detects a missing or duplicated month.
with monthly as (

    select
        municipality_code,
        month_date,
        sum(import_wh) as import_wh,
        sum(export_wh) as export_wh,
        sum(gas_dm3) as gas_dm3
    from {{ ref('int_portfolio__meter_months') }}
    group by 1, 2

),

settled as (

    select
        municipality_code,
        date_trunc('month', local_date::timestamp)::date as month_date,
        sum(import_wh) as import_wh,
        sum(export_wh) as export_wh,
        sum(gas_dm3) as gas_dm3
    from {{ source('settlement', 'area_days') }}
    group by 1, 2

)

select
    coalesce(monthly.municipality_code, settled.municipality_code) as municipality_code,
    coalesce(monthly.month_date, settled.month_date) as month_date
from monthly
full join
    settled
    on monthly.municipality_code = settled.municipality_code and monthly.month_date = settled.month_date
where
    (monthly.import_wh, monthly.export_wh, monthly.gas_dm3)
    is distinct from (settled.import_wh, settled.export_wh, settled.gas_dm3)
