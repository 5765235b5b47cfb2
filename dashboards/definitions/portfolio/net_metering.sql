with areas as (
    select
        area.*,
        area.connections_feeding_in - area.full_year_connections_feeding_in as part_year_connections
    from marts.mart_net_metering_area as area
    left join live.municipalities as lookup on area.municipality_code = lookup.municipality_code
    where {{ municipality }} in ('All', lookup.municipality_name, area.municipality_code)
)

select
    sum(full_year_connections_feeding_in) as connections,
    round(sum(full_year_extra_cost_eur)) as extra_cost_eur,
    round(sum(full_year_extra_cost_eur) / nullif(sum(full_year_connections_feeding_in), 0), 2) as average_eur,
    sum(part_year_connections) as part_year_connections,
    round(sum(part_year_extra_cost_eur)) as part_year_extra_cost_eur,
    round(sum(part_year_extra_cost_eur) / nullif(sum(part_year_connections), 0), 2) as part_year_average_eur,
    round(sum(part_year_days * part_year_connections) / nullif(sum(part_year_connections), 0)) as days
from areas
