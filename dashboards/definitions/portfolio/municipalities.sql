select distinct coalesce(lookup.municipality_name, area.municipality_code) as choice
from marts.agg_municipality_monthly as area
left join live.municipalities as lookup on area.municipality_code = lookup.municipality_code
order by choice
