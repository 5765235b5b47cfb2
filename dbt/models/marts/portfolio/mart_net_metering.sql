{{ config(indexes=[{'columns': ['meter_id']}]) }}

-- Netting is settled over a year, so select each connection's most recent year.
with months as (

    select
        *,
        first_value(municipality_code) over newest_first as last_municipality_code,
        (first_value(last_date) over newest_first + 1 - interval '1 year')::date as from_date
    from {{ ref('int_portfolio__meter_months') }}
    where last_date is not null
    window newest_first as (partition by meter_id order by last_date desc)

),

periods as (

    select
        meter_id,
        last_municipality_code,
        first_date,
        last_date,
        import_wh,
        export_wh,
        import_days
    from months
    where first_date >= from_date

    union all

    -- The month in which that year starts is summed from daily rows.
    select
        months.meter_id,
        months.last_municipality_code,
        days.first_date,
        months.last_date,
        days.import_wh,
        days.export_wh,
        days.import_days
    from months
    cross join
        lateral (
            select
                min(daily.local_date) filter (where daily.electricity_quarters > 0) as first_date,
                sum(daily.import_wh)::bigint as import_wh,
                sum(daily.export_wh)::bigint as export_wh,
                sum(daily.electricity_quarters::float / daily.quarter_hours)
                filter (where daily.import_wh is not null) as import_days
            from {{ source('settlement', 'meter_days') }} as daily
            where
                daily.meter_id = months.meter_id
                and daily.municipality_code = months.municipality_code
                and daily.local_date between months.from_date and months.last_date
        ) as days
    where months.first_date < months.from_date and months.last_date >= months.from_date

),

totals as (

    select
        meter_id,
        min(last_municipality_code) as municipality_code,
        min(first_date) as first_date,
        max(last_date) as last_date,
        round(sum(import_days)::numeric, 1) as days,
        sum(import_wh)::bigint as import_wh,
        coalesce(sum(export_wh), 0)::bigint as export_wh
    from periods
    group by meter_id

),

costs as (

    select
        totals.*,
        prices.*,
        round(
            (totals.import_wh - totals.export_wh) / 1000.0 * case
                when totals.import_wh >= totals.export_wh then prices.price_eur_per_kwh
                else prices.feed_in_eur_per_kwh
            end,
            2
        ) as cost_with_netting_eur,
        round(
            (totals.import_wh * prices.price_eur_per_kwh - totals.export_wh * prices.feed_in_eur_per_kwh)
            / 1000,
            2
        ) as cost_without_netting_eur
    from totals
    cross join {{ ref('int_portfolio__prices') }} as prices
    where totals.import_wh is not null

)

select
    meter_id,
    municipality_code,
    first_date,
    last_date,
    days,
    days >= 360 as is_full_year,
    import_wh,
    export_wh,
    price_eur_per_kwh,
    feed_in_eur_per_kwh,
    cbs_price_month_date,
    cost_with_netting_eur,
    cost_without_netting_eur,
    cost_without_netting_eur - cost_with_netting_eur as extra_cost_eur
from costs
