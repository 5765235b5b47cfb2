models:
  - name: fct_cbs_observation
    description: >-
      One row per cell of each table's current release, blank cells included. Most tables hold totals beside
      their parts, so choose codes before adding up.
    columns:
      - name: table_id
        data_type: text
        description: StatLine's id of the table, such as 83140ENG.
      - name: period_code
        data_type: text
        description: CBS's code of the period, as in dim_period. Null for a table without periods.
      - name: dimensions
        data_type: jsonb
        description: The trimmed code of each dimension other than the period, under its key.
      - name: measure_key
        data_type: text
        description: CBS's key of the column. Its number can differ between releases.
      - name: value
        data_type: numeric
        description: The value, in `unit`. Null for a blank cell, which is not zero, and for text.
      - name: unit
        data_type: text
        description: The measure's unit, in CBS's words.
      - name: text_value
        data_type: text
        description: The trimmed text, if the measure holds text.
      - name: measure_title
        data_type: text
        description: CBS's title of the measure.
      - name: topic_path
        data_type: text[]
        description: The titles of the topic groups above the measure, outermost first.
      - name: period_status
        data_type: text
        description: >-
          Voorlopig, NaderVoorlopig or Definitief (provisional, revised provisional, final), if CBS says.
      - name: release_id
        data_type: bigint
        description: The release, as in dim_cbs_release.
      - name: is_stand_in
        data_type: boolean
        description: True for the synthetic values that the demo uses when it cannot reach CBS.

  - name: mart_cbs_revisions
    description: One row per cell that differs between a valid release and the previous valid one.
    columns:
      - name: table_id
        data_type: text
        description: StatLine's id of the table, such as 83140ENG.
      - name: previous_release_id
        data_type: bigint
        description: The earlier release.
      - name: release_id
        data_type: bigint
        description: The later release.
      - name: previous_modified_at
        data_type: timestamptz
        description: When CBS published the earlier release.
      - name: modified_at
        data_type: timestamptz
        description: When CBS published the later release.
      - name: period_code
        data_type: text
        description: CBS's code of the period, as in dim_period. Null for a table without periods.
      - name: dimensions
        data_type: jsonb
        description: The trimmed code of each dimension other than the period, under its key.
      - name: measure_name
        data_type: text
        description: >-
          The name that matches the column in both releases: from the seed cbs_columns, or else the stem of
          its key.
      - name: measure_title
        data_type: text
        description: CBS's title of the measure.
      - name: previous_measure_key
        data_type: text
        description: The column's key in the earlier release.
      - name: measure_key
        data_type: text
        description: The column's key in the later release.
      - name: unit
        data_type: text
        description: The measure's unit, in CBS's words.
      - name: change_type
        data_type: text
        description: >-
          `added` if the cell was blank or absent before, `withdrawn` if it is now, else `revised`.
        data_tests:
          - accepted_values:
              arguments:
                values: [revised, added, withdrawn]
      - name: previous_value
        data_type: numeric
        description: The earlier value, in `unit`.
      - name: value
        data_type: numeric
        description: The later value, in `unit`.
      - name: change
        data_type: numeric
        description: The later value minus the earlier, in `unit`.
      - name: change_pct
        data_type: numeric
        description: The change in percent of the earlier value.
      - name: previous_text_value
        data_type: text
        description: The earlier text, if the measure holds text.
      - name: text_value
        data_type: text
        description: The later text, if the measure holds text.
