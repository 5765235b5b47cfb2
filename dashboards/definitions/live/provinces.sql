with provinces as (
    select
        coalesce(lookup.province_name, 'Unknown') as province,
        sum(area.import_w) as import_w,
        sum(area.export_w) as export_w
    from live.area_power as area
    left join live.municipalities as lookup on area.municipality_code = lookup.municipality_code
    group by province
)

select
    provinces.province,
    flow.direction,
    round(flow.power_w / 1000, 2) as power_kw
from provinces
cross join
    lateral (values ('Taken', provinces.import_w), ('Fed in', provinces.export_w))
        as flow (direction, power_w)
order by provinces.import_w desc, provinces.province asc, flow.direction desc
