models:
  - name: dim_meter
    description: One row per connection that is registered or has sent anything, in its current state.
    data_tests:
      - unique: {arguments: {column_name: meter_id}}
    columns:
      - &meter_id {name: meter_id, description: The connection. It stays the same across a meter exchange.}
      - &municipality
        name: municipality_code
        description: CBS's code, such as GM0363, or `unknown` for a meter that is not registered.
      - &dwelling_type {name: dwelling_type, description: As registered; null if not given.}
      - &has_solar {name: has_solar, description: Whether it is registered as having solar panels.}
      - &capacity {name: capacity_kw, description: The registered maximum power in kW; null means 55.}
      - {name: is_registered, description: False while it counts under municipality `unknown`.}
      - {name: first_read_at, description: The timestamp of its first reading or usage.}
      - {name: last_read_at, description: The timestamp of its last reading or usage.}

  - name: dim_meter_history
    description: One row per connection and period in which its registration was valid (SCD type 2).
    columns:
      - *meter_id
      - {name: valid_from, description: The first Dutch day; `-infinity` if it covers all history.}
      - {name: valid_to, description: The first day on which it is not valid; `infinity` for the last.}
      - {name: is_current, description: Whether it is valid today.}
      - {name: municipality_code, description: "CBS's code, such as GM0363."}
      - *dwelling_type
      - *has_solar
      - *capacity

  - name: fct_meter_quarter_hour
    description: >-
      One row per connection and quarter-hour in which anything was counted. It is a view over arrays per day:
      filter on meter_id or local_date for a fast query.
    columns:
      - *meter_id
      - &starts_at {name: starts_at, description: The start of the quarter-hour.}
      - &import
        name: import_wh
        description: "Electricity taken from the grid in Wh, both tariffs together."
      - &export {name: export_wh, description: "Electricity fed into the grid in Wh, both tariffs together."}
      - &gas {name: gas_dm3, description: "Gas in dm³, which is litres."}
      - {name: electricity_quality, description: "`measured`, `estimated`, `reported` or `edited`."}
      - {name: gas_quality, description: The same for gas.}
      - &import_t1 {name: import_t1_wh, description: "Import on register 1, the Dutch low tariff, in Wh."}
      - &import_t2 {name: import_t2_wh, description: "Import on register 2, the Dutch normal tariff, in Wh."}
      - &export_t1 {name: export_t1_wh, description: Export on register 1 in Wh.}
      - &export_t2 {name: export_t2_wh, description: Export on register 2 in Wh.}
      - &local_date {name: local_date, description: The Dutch calendar day.}
      - *municipality

  - name: agg_meter_daily
    description: One row per connection and Dutch day on which anything was counted.
    columns:
      - *meter_id
      - *local_date
      - *municipality
      - *import
      - &import_before {name: import_wh_last_year, description: Import in Wh on the same dates a year before.}
      - &import_change
        name: import_change_pct
        description: "Its change in %, over the days that both years have."
      - *export
      - &export_before {name: export_wh_last_year, description: Export in Wh on the same dates a year before.}
      - &export_change
        name: export_change_pct
        description: "Its change in %, over the days that both years have."
      - *gas
      - &gas_before {name: gas_dm3_last_year, description: Gas in dm³ on the same dates a year before.}
      - &gas_change
        name: gas_change_pct
        description: "Its change in %, over the days that both years have."
      - *import_t1
      - *import_t2
      - *export_t1
      - *export_t2
      - {name: quarter_hours, description: "The length of the day: 92, 96 or 100 quarters."}
      - {name: electricity_quarters, description: How many of them have an electricity value.}
      - {name: gas_quarters, description: How many have a gas value.}
      - {name: estimated_quarters, description: How many are estimated for either fuel.}
      - name: electricity_quality
        description: >-
          The last of `measured`, `reported`, `estimated` and `edited` that any of its quarters has.
      - {name: gas_quality, description: The same for gas.}

  - name: agg_meter_monthly
    description: One row per connection and Dutch month.
    columns:
      - *meter_id
      - &month {name: month_date, description: The first day of the month.}
      - {name: days, description: The days on which anything was counted.}
      - *import
      - *import_before
      - *import_change
      - *export
      - *export_before
      - *export_change
      - *gas
      - *gas_before
      - *gas_change
      - *import_t1
      - *import_t2
      - *export_t1
      - *export_t2

  - name: fct_area_quarter_hour
    description: >-
      One row per municipality and quarter-hour, with all settled data, also after the watermark. For
      current values, read serving.area_quarter_hour.
    columns:
      - *municipality
      - *starts_at
      - *import
      - *export
      - *gas
      - {name: meters, description: The connections with any value in the quarter.}
      - {name: import_meters, description: Those with an import value.}
      - {name: export_meters, description: Those with an export value.}
      - {name: electricity_meters, description: Those with either.}
      - {name: gas_meters, description: Those with a gas value.}

  - name: agg_municipality_daily
    description: One row per municipality and Dutch day. A meter counts where it was on that day.
    columns:
      - *municipality
      - *local_date
      - &meters {name: meters, description: "The connections with a value; in a month, the daily maximum."}
      - &meters_before
        name: meters_last_year
        description: The same a year before. A fleet that grew uses more.
      - *import
      - *import_before
      - *import_change
      - *export
      - *export_before
      - *export_change
      - *gas
      - *gas_before
      - *gas_change

  - name: agg_municipality_monthly
    description: One row per municipality and Dutch month.
    columns: [
      *municipality, *month, *meters, *meters_before, *import, *import_before, *import_change,
      *export, *export_before, *export_change, *gas, *gas_before, *gas_change
    ]

  - name: agg_province_daily
    description: One row per province and Dutch day. Provinces come from CBS's table 86059NED.
    columns:
      - &province {name: province_code, description: "CBS's code, such as PV27, or `unknown`."}
      - &province_name {name: province_name, description: "Its name, or `unknown`."}
      - *local_date
      - *meters
      - *meters_before
      - *import
      - *import_before
      - *import_change
      - *export
      - *export_before
      - *export_change
      - *gas
      - *gas_before
      - *gas_change

  - name: agg_province_monthly
    description: One row per province and Dutch month.
    columns: [
      *province, *province_name, *month, *meters, *meters_before, *import, *import_before, *import_change,
      *export, *export_before, *export_change, *gas, *gas_before, *gas_change
    ]

  - name: fct_meter_finding
    description: >-
      One row per register value that was rejected, or whose delta was not counted or was unusually large.
    columns:
      - *meter_id
      - {name: register, description: "The event's field, such as `import_t1_wh`."}
      - {name: read_at, description: The timestamp of the reading.}
      - {name: value, description: "The value as read, in Wh or dm³."}
      - {name: finding, description: "`rejected`, `uncounted` or `large`."}
      - name: reason
        description: >-
          Rejected: `zero`, `too_low`, `too_high`, `conflict` or `impossible_use`. Uncounted: `fall`, `jump`,
          `new_serial` or `gap`. Large: `over_ceiling`.

  - name: mart_meter_attention
    description: One row per connection and issue type, as of the last batch.
    columns:
      - *meter_id
      - *municipality
      - name: issue
        description: >-
          `silent` for 48 hours, `stuck` at a constant value for 48 hours, `swapped`, `uncounted_steps`,
          `bad_clock`,
          `rejected_readings` or `large_meter`.
        data_tests:
          - accepted_values:
              arguments:
                values: [silent, stuck, swapped, uncounted_steps, bad_clock, rejected_readings, large_meter]
      - name: severity
        description: "1 needs a site visit, 2 needs review, and 3 was handled by validation."
      - {name: first_at, description: When it first occurred.}
      - {name: last_at, description: When it last occurred.}
      - {name: occurrences, description: "How many readings, days or periods it concerns."}
      - {name: detail, description: A description of the issue.}

  - name: mart_settlement_changes
    description: >-
      One row per batch, connection and Dutch day whose values changed before the watermark (`cut_at`).
    columns:
      - {name: batch_id, description: The number of the batch.}
      - {name: changed_at, description: When it published the change.}
      - *meter_id
      - *local_date
      - {name: previous_import_wh, description: The day's import in Wh before; null if it had none.}
      - {name: import_wh, description: The same after.}
      - {name: import_change_wh, description: The new value minus the previous.}
      - {name: previous_export_wh, description: The day's export in Wh before.}
      - {name: export_wh, description: The same after.}
      - {name: export_change_wh, description: The new value minus the previous.}
      - {name: previous_gas_dm3, description: The day's gas in dm³ before.}
      - {name: gas_dm3, description: The same after.}
      - {name: gas_change_dm3, description: The new value minus the previous.}
      - {name: previous_municipality_code, description: Where the day counted before.}
      - *municipality

  - name: mart_live_accuracy
    description: >-
      One row per municipality and Dutch day, with live and settled values at the time that the watermark
      passed
      its quarters.
    columns:
      - *municipality
      - *local_date
      - {name: live_import_wh, description: Import in Wh by the live layer.}
      - {name: settled_import_wh, description: The same by the batch.}
      - {name: live_export_wh, description: Export in Wh by the live layer.}
      - {name: settled_export_wh, description: The same by the batch.}
      - {name: live_gas_dm3, description: Gas in dm³ by the live layer.}
      - {name: settled_gas_dm3, description: The same by the batch.}
      - {name: quarters, description: The quarter-hours compared.}
      - {name: differing_quarters, description: Those in which any value differed.}
      - {name: import_difference_wh, description: Live minus settled; negative if live is lower.}
      - {name: export_difference_wh, description: The same for export.}
      - {name: gas_difference_dm3, description: The same for gas.}
      - {name: meters, description: The connections with a settled value that day.}
      - {name: faulty_meters, description: Those with a row in fct_meter_finding.}
      - name: reported_or_edited_meters
        description: "Those with reported or edited use, which live never shows."
      - {name: estimated_meters, description: Those with estimated quarters.}
      - {name: likely_cause, description: Why the two differ; null if they do not.}
