with months as (

    select
        *,
        date_part('day', month_date + interval '1 month - 1 day') as month_days
    from {{ ref('int_portfolio__meter_months') }}

),

-- `share` is the fraction of an average year's consumption that falls on the household's days with data.
household_years as (

    select
        months.municipality_code,
        households.dwelling_type,
        date_part('year', months.month_date)::integer as year,
        sum(months.import_wh::float) as import_wh,
        sum(months.import_days) as import_days,
        sum(
            months.import_days / months.month_days / 100
            * case when households.has_solar then seasons.solar_import_pct else seasons.import_pct end
        ) as import_share,
        sum(months.gas_dm3::float) as gas_dm3,
        sum(months.gas_days) as gas_days,
        sum(months.gas_days / months.month_days / 100 * seasons.gas_pct) as gas_share
    from months
    inner join {{ ref('int_portfolio__homes') }} as households
        on
            months.meter_id = households.meter_id
            and months.municipality_code = households.municipality_code
            and coalesce(months.last_date, months.month_date) >= households.valid_from
            and coalesce(months.last_date, months.month_date) < households.valid_to
    inner join {{ ref('int_portfolio__seasons') }} as seasons
        on date_part('month', months.month_date) = seasons.month
    group by months.meter_id, months.municipality_code, households.dwelling_type, year

),

metered as (

    select
        household_years.municipality_code,
        household_years.dwelling_type,
        household_years.year,
        fuels.fuel,
        fuels.unit,
        fuels.share < 0.95 as is_estimate,
        count(*)::integer as homes,
        round(avg(fuels.days)::numeric, 1) as days,
        round((sum(fuels.amount) / sum(fuels.share) / 1000)::numeric) as our_average
    from household_years
    cross join
        lateral (
            values
                (
                    'electricity', 'kWh',
                    household_years.import_wh, household_years.import_days, household_years.import_share
                ),
                ('gas', 'm3', household_years.gas_dm3, household_years.gas_days, household_years.gas_share)
        ) as fuels (fuel, unit, amount, days, share)
    -- Less than a day of data reflects the time of day more than the household.
    where fuels.days >= 1
    group by
        household_years.municipality_code, household_years.dwelling_type, household_years.year,
        fuels.fuel, fuels.unit, is_estimate

),

averages as (

    select
        published.region_code,
        published.dwelling_type,
        published.year,
        fuels.fuel,
        fuels.average
    from {{ ref('mart_dwelling_energy') }} as published
    cross join
        lateral (values ('electricity', published.electricity_kwh), ('gas', published.gas_m3))
            as fuels (fuel, average)
    where fuels.average is not null

)

-- Households with a complete year exclude the others. The CBS year is the same or the nearest available.
select distinct on (metered.municipality_code, metered.dwelling_type, metered.year, metered.fuel)
    metered.municipality_code,
    metered.dwelling_type,
    metered.year,
    metered.fuel,
    metered.unit,
    metered.homes,
    metered.days,
    metered.is_estimate,
    metered.our_average,
    averages.average as cbs_average,
    averages.year as cbs_year,
    round(100 * (metered.our_average / nullif(averages.average, 0) - 1), 1) as difference_pct
from metered
left join averages
    on
        metered.municipality_code = averages.region_code
        and metered.dwelling_type = averages.dwelling_type
        and metered.fuel = averages.fuel
order by
    metered.municipality_code, metered.dwelling_type, metered.year, metered.fuel, metered.is_estimate,
    abs(averages.year - metered.year), averages.year
