-- The three municipalities of each province that added the most solar capacity in the newest year.
with growth as (

    select
        *,
        capacity_kwp - lag(capacity_kwp) over (partition by region_code order by year) as added_kwp,
        max(year) over () as newest_year
    from {{ ref('mart_solar_capacity') }}
    where region_level = 'municipality'

),

ranked as (

    select
        province_code,
        region_name,
        added_kwp,
        rank() over (partition by province_code order by added_kwp desc) as growth_rank
    from growth
    where year = newest_year and added_kwp is not null and province_code is not null

)

select * from ranked
where growth_rank <= 3
order by province_code, growth_rank
