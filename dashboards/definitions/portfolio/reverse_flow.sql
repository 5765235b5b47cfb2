select
    coalesce(lookup.municipality_name, area.municipality_code) as "Municipality",
    round(sum(area.feed_back_wh) / 1000, 1) as "Flowed back (kWh)",
    sum(area.feed_back_hours) as "Hours",
    round(max(area.peak_feed_back_kw)::numeric, 1) as "Peak (kW)",
    (array_agg(area.peak_feed_back_measured_pct order by area.peak_feed_back_kw desc))[1] as "Measured (%)",
    (array_agg(area.peak_feed_back_reported_pct order by area.peak_feed_back_kw desc))[1] as "Reported (%)",
    min(area.measured_days_pct) as "Measured days, worst month (%)"
from marts.mart_area_peak as area
left join live.municipalities as lookup on area.municipality_code = lookup.municipality_code
where
    {{ municipality }} in ('All', lookup.municipality_name, area.municipality_code)
    and area.month_date
    > (select max(months.month_date) from marts.mart_area_peak as months) - interval '1 year'
    and area.feed_back_wh > 0
group by area.municipality_code, lookup.municipality_name
order by sum(area.feed_back_wh) desc
limit 10
