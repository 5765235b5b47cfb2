{{ config(tags=['fixed']) }}

{#- From the first year of the energy balance. -#}
{%- set first_year, last_year = 1946, 2075 %}

with days as (

    {{ select_date_range(first_year ~ '-01-01', last_year ~ '-12-31') }}

),

years as (

    select
        year,
        {{ compute_easter_sunday('year') }} as easter,
        case
            when year >= 2014 then make_date(year, 4, 27)
            when year >= 1949 then make_date(year, 4, 30)
            else make_date(year, 8, 31)
        end as royal_day
    from generate_series({{ first_year }}, {{ last_year }}) as year

),

holidays as (

    -- Liberation Day can fall on Ascension Day.
    select
        holiday.holiday_date,
        string_agg(holiday.name, ', ' order by holiday.name) as holiday_name
    from years
    cross join
        lateral (
            values
                (make_date(years.year, 1, 1), 'Nieuwjaarsdag'),
                (years.easter - 2, 'Goede Vrijdag'),
                (years.easter, 'Eerste Paasdag'),
                (years.easter + 1, 'Tweede Paasdag'),
                -- On a Sunday it moves to the day after (before 1980) or the day before (since 1980).
                (
                    years.royal_day + case
                        when extract(isodow from years.royal_day) != 7 then 0
                        when years.year < 1980 then 1
                        else -1
                    end,
                    case when years.year >= 2014 then 'Koningsdag' else 'Koninginnedag' end
                ),
                -- Yearly since 1990, and before that every fifth year.
                (
                    case when years.year >= 1990 or years.year % 5 = 0 then make_date(years.year, 5, 5) end,
                    'Bevrijdingsdag'
                ),
                (years.easter + 39, 'Hemelvaartsdag'),
                (years.easter + 49, 'Eerste Pinksterdag'),
                (years.easter + 50, 'Tweede Pinksterdag'),
                (make_date(years.year, 12, 25), 'Eerste Kerstdag'),
                (make_date(years.year, 12, 26), 'Tweede Kerstdag')
        ) as holiday (holiday_date, name)
    group by holiday.holiday_date

)

select
    days.calendar_date,
    extract(year from days.calendar_date)::integer as year,
    extract(quarter from days.calendar_date)::integer as quarter,
    extract(month from days.calendar_date)::integer as month,
    extract(week from days.calendar_date)::integer as iso_week,
    extract(isodow from days.calendar_date)::integer as iso_weekday,
    extract(isodow from days.calendar_date) >= 6 as is_weekend,
    holidays.holiday_name,
    holidays.holiday_name is not null as is_holiday,
    extract(isodow from days.calendar_date) < 6 and holidays.holiday_name is null as is_working_day,
    (extract(
        epoch from timezone({{ get_local_timezone() }}, (days.calendar_date + 1)::timestamp)
        - timezone({{ get_local_timezone() }}, days.calendar_date::timestamp)
    ) / 900)::integer as quarter_hours
from days
left join holidays on days.calendar_date = holidays.holiday_date
