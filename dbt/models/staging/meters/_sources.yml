sources:
  - name: raw
    description: The append-only record that the stream writes.
    tables:
      - {name: meter_readings, description: "Every reading as it arrived, duplicates included."}
      - {name: meter_usage, description: "Usage per interval, from exports without registers and from edits."}
      - {name: reloaded_meter_readings, description: "Archived readings, while a batch needs them."}
      - {name: reloaded_meter_usage, description: "Archived usage, while a batch needs it."}
      - {name: meter_registrations, description: Every registration as it arrived.}
      - {name: meter_register_periods, description: The registrations as periods of Dutch days.}
      - {name: pending_loads, description: The stream's transactions that are not settled yet.}
      - {name: settlement_cut, description: The watermark between settled and live rows in serving.}

  - name: live
    description: Provisional totals that the stream maintains.
    tables:
      - {name: area_quarter_hour, description: Energy per municipality and quarter-hour.}
      - {name: municipalities, description: Municipalities and their provinces.}

  - name: ops
    tables:
      - {name: archive_files, description: The time ranges of raw that are archived to Parquet.}

  - name: serving
    tables:
      - name: area_quarter_hour
        description: >-
          One row per municipality and quarter-hour, settled before the watermark (`cut_at`) and live after.
        columns: &area_columns
          - {name: municipality_code, description: "CBS's code, such as GM0363, or `unknown`."}
          - {name: starts_at, description: The start of the quarter-hour.}
          - {name: import_wh, description: Electricity taken from the grid in Wh.}
          - {name: export_wh, description: Electricity fed into the grid in Wh.}
          - {name: gas_dm3, description: "Gas in dm³, which is litres."}
          - {name: meters, description: The connections with any value in the quarter.}
          - {name: is_settled, description: False for the provisional rows of the live layer.}

  - name: published
    tables:
      - name: area_quarter_hour
        description: >-
          One row per municipality and settled quarter-hour, safe to share. A value from fewer than ten
          connections is null.
        columns: *area_columns

  - name: settlement
    description: The state that persists between batches. Migrations create these tables, and dbt fills them.
    tables:
      - {name: batches, description: A row per batch.}
      - {name: claimed_loads, description: Pending loads whose time ranges are queued.}
      - {name: due, description: The queue of time ranges to settle again.}
      - {name: reading_days, description: "The index to raw, per meter, fuel and UTC day."}
      - {name: stray_gas_readings, description: Gas readings timestamped over a day from their event.}
      - {name: meters, description: The first and last known timestamp of each meter.}
      - {name: register_periods, description: The meter registry as of the last batch.}
      - {name: ties, description: Time ranges whose readings were validated together.}
      - {name: meter_quarters, description: "Settled quarter-hours, as arrays per meter and Dutch day."}
      - {name: meter_days, description: Settled totals per meter and Dutch day.}
      - {name: findings, description: "Rejected readings, and uncounted and large deltas."}
      - {name: changes, description: Meter-days that changed before the watermark (`cut_at`).}
      - {name: area_quarters, description: Settled totals per municipality and quarter-hour.}
      - {name: area_days, description: Settled totals per municipality and Dutch day.}
      - {name: live_comparisons, description: Live and settled values when the watermark passed them.}
