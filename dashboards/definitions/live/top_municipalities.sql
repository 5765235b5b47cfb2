select
    coalesce(lookup.municipality_name, area.municipality_code) as "Municipality",
    round(area.import_w / 1000.0, 1) as "Taken (kW)",
    round(area.export_w / 1000.0, 1) as "Fed in (kW)",
    area.meters_reporting as "Meters"
from live.area_power as area
left join live.municipalities as lookup on area.municipality_code = lookup.municipality_code
order by area.import_w desc, area.municipality_code asc
limit 10
