with area_peaks as (
    select distinct on (area.municipality_code)
        coalesce(lookup.municipality_name, area.municipality_code) as municipality,
        area.peak_import_kw,
        area.peak_import_at,
        area.peak_import_measured_pct,
        area.peak_import_reported_pct,
        area.meters
    from marts.mart_area_peak as area
    left join live.municipalities as lookup on area.municipality_code = lookup.municipality_code
    where
        {{ municipality }} in ('All', lookup.municipality_name, area.municipality_code)
        and area.month_date
        > (select max(months.month_date) from marts.mart_area_peak as months) - interval '1 year'
        and area.peak_import_kw is not null
    order by area.municipality_code asc, area.peak_import_kw desc
)

select
    municipality as "Municipality",
    round(peak_import_kw::numeric, 1) as "Peak (kW)",
    peak_import_measured_pct as "Measured (%)",
    peak_import_reported_pct as "Reported (%)",
    peak_import_at at time zone serving.local_timezone() as "When",
    meters as "Meters"
from area_peaks
order by peak_import_kw desc
limit 10
