-- Costs of part of a year are not comparable with a year's, so they count only if no connection has a year.
with costs as (

    select
        *,
        is_full_year = bool_or(is_full_year) over (partition by municipality_code) as is_counted
    from {{ ref('mart_net_metering') }}

)

select
    municipality_code,
    count(*)::integer as connections,
    (count(*) filter (where export_wh > 0))::integer as connections_feeding_in,
    (count(*) filter (where is_full_year))::integer as full_year_connections,
    round(avg(days) filter (where is_counted), 1) as days,
    (sum(least(import_wh, export_wh)) filter (where is_counted))::bigint as netted_wh,
    sum(extra_cost_eur) filter (where is_counted) as extra_cost_eur,
    round(avg(extra_cost_eur) filter (where is_counted and export_wh > 0), 2) as average_extra_cost_eur,
    bool_or(is_full_year) as is_full_year,
    (count(*) filter (where is_full_year and export_wh > 0))::integer as full_year_connections_feeding_in,
    sum(extra_cost_eur) filter (where is_full_year) as full_year_extra_cost_eur,
    sum(extra_cost_eur) filter (where not is_full_year) as part_year_extra_cost_eur,
    round(avg(days) filter (where not is_full_year and export_wh > 0), 1) as part_year_days
from costs
group by municipality_code
