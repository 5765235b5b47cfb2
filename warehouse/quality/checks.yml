# Each query returns the rows that violate it. `since` is the first local date of per-meter data to read.
# A check fails if a published value is certainly wrong, and warns if the source data may explain it.

row counts:
  - name: meters_have_days
    relation: marts.agg_meter_daily
    fault: meter-days that have quarters and no total, or a total and no quarters
    query: |
      select from (select * from settlement.meter_days where local_date >= %(since)s) as day
      full join (select * from settlement.meter_quarters where local_date >= %(since)s) as detail
        using (meter_id, local_date)
      where day.meter_id is null or detail.meter_id is null
  - name: fleet_keeps_reporting
    relation: marts.agg_municipality_daily
    is_warning: true
    fault: days on which over a fifth of the meters of the day before were missing
    # The two newest days are incomplete, and in a small fleet a single removed meter would exceed the limit.
    query: |
      with days as (
        select local_date, sum(meters) as meters, lag(sum(meters)) over (order by local_date) as previous
        from settlement.area_days where local_date >= %(today)s - 5 group by local_date
      )
      select from days where local_date < %(today)s - 1 and previous >= 20 and meters < 0.8 * previous
  - name: cbs_tables_have_observations
    relation: marts.fct_cbs_observation
    fault: current CBS releases without a single observation
    query: |
      select from marts.dim_cbs_release as release
      where is_current
        and not exists (select from marts.fct_cbs_observation as fact where fact.table_id = release.table_id)

nulls:
  - name: area_quarters_have_a_figure
    relation: serving.area_quarter_hour
    fault: settled quarters with no meters or no figure
    query: |
      select from settlement.area_quarters
      where starts_at >= %(since_at)s and (meters < 1 or coalesce(import_wh, export_wh, gas_dm3) is null)
  - name: figures_have_a_quality
    relation: marts.agg_meter_daily
    fault: meter-days with a figure and no quality
    query: |
      select from settlement.meter_days
      where local_date >= %(since)s and (
        (coalesce(import_wh, export_wh) is not null and electricity_quality is null)
        or (gas_dm3 is not null and gas_quality is null)
      )
  - name: observations_have_keys
    relation: marts.fct_cbs_observation
    fault: observations without a table, dimensions or measure
    query: select from marts.fct_cbs_observation where num_nulls(table_id, dimensions, measure_key) > 0

ranges:
  - name: use_is_not_negative
    relation: marts.fct_meter_quarter_hour
    fault: meter-days with a negative quarter
    query: |
      select from settlement.meter_quarters
      where local_date >= %(since)s
        and 0 > any(import_t1_wh || import_t2_wh || export_t1_wh || export_t2_wh || gas_dm3)
  - name: served_use_is_not_negative
    relation: serving.area_quarter_hour
    fault: quarters with a negative figure
    query: |
      select from serving.area_quarter_hour
      where starts_at >= %(since_at)s and least(import_wh, export_wh, gas_dm3) < 0

referential integrity:
  - name: days_have_a_meter
    relation: marts.agg_meter_daily
    fault: meter-days of a meter that dim_meter lacks
    query: |
      select from settlement.meter_days as day
      where local_date >= %(since)s
        and not exists (select from marts.dim_meter as meter where meter.meter_id = day.meter_id)
  - name: municipalities_exist
    relation: marts.dim_meter
    is_warning: true
    fault: registered municipality codes that CBS does not know
    query: |
      select distinct municipality_code from marts.dim_meter as meter
      where municipality_code <> 'unknown'
        and exists (select from marts.dim_region where region_level = 'municipality')
        and not exists (select from marts.dim_region where region_code = meter.municipality_code)
  - name: consumption_has_a_carrier
    relation: marts.mart_energy_consumption
    fault: rows of a carrier that dim_energy_carrier lacks
    # `unallocated` is the remainder of CBS's total, and no carrier.
    query: |
      select from marts.mart_energy_consumption as fact
      where carrier_code <> 'unallocated' and not exists (
        select from marts.dim_energy_carrier as dim where dim.carrier_code = fact.carrier_code
      )

future dates:
  - name: days_are_not_in_the_future
    relation: marts.agg_meter_daily
    # A meter's clock may run a day ahead.
    fault: meter-days later than tomorrow
    query: select from settlement.meter_days where local_date > %(today)s + 1
  - name: the_cut_is_in_the_past
    relation: serving.area_quarter_hour
    fault: a cut that lies in the future
    query: select from raw.settlement_cut where cut_at > now()
  - name: years_are_not_in_the_future
    relation: marts.mart_energy_transition
    fault: years that have not begun
    query: select from marts.mart_energy_transition where year > extract(year from %(today)s)

duplicates:
  - name: served_quarters_are_unique
    relation: serving.area_quarter_hour
    fault: quarters of a municipality that are served twice
    query: |
      select from serving.area_quarter_hour where starts_at >= %(since_at)s
      group by municipality_code, starts_at having count(*) > 1
  - name: meters_are_unique
    relation: marts.dim_meter
    fault: meters that are listed twice
    query: select from marts.dim_meter group by meter_id having count(*) > 1
  - name: observations_are_unique
    relation: marts.fct_cbs_observation
    fault: cells that are there twice
    query: |
      select from marts.fct_cbs_observation
      group by table_id, period_code, dimensions, measure_key having count(*) > 1
  - name: consumption_is_unique
    relation: marts.mart_energy_consumption
    fault: combinations of year, carrier and sector that are there twice
    query: select from marts.mart_energy_consumption group by year, carrier_code, sector having count(*) > 1

# The detail rows and the negated aggregates must sum to zero.
aggregates against detail:
  - name: quarters_sum_to_days
    relation: marts.agg_meter_daily
    fault: meter-days that differ from the sum of their quarters
    query: |
      select from (
        select meter_id, local_date, import_wh, export_wh, gas_dm3
        from marts.fct_meter_quarter_hour where local_date >= %(since)s
        union all
        select meter_id, local_date, -import_wh, -export_wh, -gas_dm3
        from marts.agg_meter_daily where local_date >= %(since)s
      ) as signed_rows
      group by meter_id, local_date having sum(import_wh) <> 0 or sum(export_wh) <> 0 or sum(gas_dm3) <> 0
  - name: meters_sum_to_municipalities
    relation: marts.agg_municipality_daily
    fault: days of a municipality that differ from the sum of its meters
    query: |
      select from (
        select municipality_code, local_date, import_wh, export_wh, gas_dm3
        from settlement.meter_days where local_date >= %(since)s
        union all
        select municipality_code, local_date, -import_wh, -export_wh, -gas_dm3
        from marts.agg_municipality_daily where local_date >= %(since)s
      ) as signed_rows
      group by municipality_code, local_date
      having sum(import_wh) <> 0 or sum(export_wh) <> 0 or sum(gas_dm3) <> 0
  - name: area_quarters_sum_to_days
    relation: marts.fct_area_quarter_hour
    fault: days of a municipality that differ from the sum of its quarters
    query: |
      select from (
        select
          municipality_code, (starts_at at time zone serving.local_timezone())::date as local_date,
          import_wh, export_wh, gas_dm3
        from marts.fct_area_quarter_hour where starts_at >= %(since_at)s
        union all
        select municipality_code, local_date, -import_wh, -export_wh, -gas_dm3
        from settlement.area_days where local_date >= %(since)s
      ) as signed_rows
      group by municipality_code, local_date
      having sum(import_wh) <> 0 or sum(export_wh) <> 0 or sum(gas_dm3) <> 0
  - name: days_sum_to_months
    relation: marts.agg_municipality_monthly
    fault: months of a municipality that differ from the sum of their days
    query: |
      select from (
        select municipality_code, month_date, import_wh, export_wh, gas_dm3
        from marts.agg_municipality_monthly
        union all
        select municipality_code, date_trunc('month', local_date)::date, -import_wh, -export_wh, -gas_dm3
        from settlement.area_days
      ) as signed_rows
      group by municipality_code, month_date
      having sum(import_wh) <> 0 or sum(export_wh) <> 0 or sum(gas_dm3) <> 0

live against settled:
  - name: live_was_close_to_settled
    relation: marts.mart_live_accuracy
    is_warning: true
    # Late, invalid and edited data cause small differences between the layers; a stream failure, large ones.
    fault: recent days on which the live total was over 5% off the settled one
    query: |
      select from settlement.live_comparisons where local_date >= %(today)s - 2
      group by local_date
      having abs(sum(live_import_wh) - sum(settled_import_wh)) > 0.05 * sum(settled_import_wh)
        or abs(sum(live_export_wh) - sum(settled_export_wh)) > 0.05 * sum(settled_export_wh)
        or abs(sum(live_gas_dm3) - sum(settled_gas_dm3)) > 0.05 * sum(settled_gas_dm3)
