with months as (
    select
        month_date,
        production_gwh,
        case
            when source in ('other', 'other_fuels', 'hydro') then 'Other'
            when source = 'natural_gas' then 'Natural gas'
            else initcap(source)
        end as source,
        dense_rank() over (order by month_date desc) as months_back
    from marts.mart_electricity_mix
    where
        extract(year from month_date) between {{ from_year }}::integer
        and coalesce(nullif({{ to_year }}, 'Latest')::integer, 9999)
)

select
    month_date,
    source,
    sum(production_gwh) as production_gwh
from months
where months_back <= 120
group by month_date, source
order by month_date, source
