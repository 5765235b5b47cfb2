-- The number of measures in the release's DataProperties. Null if its producer did not state it.
alter table raw.cbs_releases add column declared_measure_count integer;

-- The dashboards read these columns. They are null until the next batch.
alter table if exists marts.mart_area_peak
add column if not exists peak_import_measured_pct numeric,
add column if not exists peak_import_reported_pct numeric,
add column if not exists peak_feed_back_measured_pct numeric,
add column if not exists peak_feed_back_reported_pct numeric,
add column if not exists measured_days_pct numeric;

alter table if exists marts.mart_net_metering_area
add column if not exists is_full_year boolean,
add column if not exists full_year_connections_feeding_in integer,
add column if not exists full_year_extra_cost_eur numeric,
add column if not exists part_year_extra_cost_eur numeric,
add column if not exists part_year_days numeric;
