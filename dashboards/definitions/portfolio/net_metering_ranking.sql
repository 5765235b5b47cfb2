with ranked as (
    select
        coalesce(lookup.municipality_name, area.municipality_code) as municipality,
        coalesce(area.full_year_extra_cost_eur, 0) as full_year_eur,
        coalesce(area.part_year_extra_cost_eur, 0) as part_year_eur
    from marts.mart_net_metering_area as area
    left join live.municipalities as lookup on area.municipality_code = lookup.municipality_code
    where {{ municipality }} in ('All', lookup.municipality_name, area.municipality_code)
    order by full_year_eur desc, part_year_eur desc
    limit 12
)

select
    ranked.municipality,
    costs.coverage,
    round(costs.extra_cost_eur, 2) as extra_cost_eur
from ranked
cross join
    lateral (values ('A full year', ranked.full_year_eur), ('Part of a year', ranked.part_year_eur))
        as costs (coverage, extra_cost_eur)
where costs.extra_cost_eur > 0
order by ranked.full_year_eur desc, ranked.part_year_eur desc, costs.coverage asc
