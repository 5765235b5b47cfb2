{%- set custom_price = env_var('DBT_ELECTRICITY_EUR_PER_KWH', '') or 'null' -%}
{%- set custom_feed_in = env_var('DBT_FEED_IN_EUR_PER_KWH', '') or 'null' -%}

with newest as (

    select * from {{ ref('mart_consumer_prices') }}
    where fuel = 'electricity' and all_in_eur_per_unit is not null
    order by month_date desc
    limit 1

),

custom as (

    select
        {{ custom_price }}::numeric as price,
        {{ custom_feed_in }}::numeric as feed_in

)

select
    coalesce(custom.price, newest.all_in_eur_per_unit) as price_eur_per_kwh,
    -- CBS has no feed-in price. Until 2030 the legal minimum is half the delivery rate, before 21% VAT.
    coalesce(custom.feed_in, round(newest.delivery_eur_per_unit / 1.21 / 2, 4)) as feed_in_eur_per_kwh,
    case
        when custom.price is null or custom.feed_in is null then newest.month_date
    end as cbs_price_month_date
from custom
left join newest on true
