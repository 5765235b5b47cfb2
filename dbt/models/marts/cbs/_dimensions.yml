models:
  - name: dim_cbs_release
    description: One row per complete release of a table, with the result of its audit.
    constraints:
      - {type: primary_key, columns: [release_id]}
    columns:
      - name: release_id
        data_type: bigint
        description: The release, as in dim_cbs_release.
      - name: table_id
        data_type: text
        description: StatLine's id of the table, such as 83140ENG.
      - name: title
        data_type: text
        description: CBS's title of the table.
      - name: modified_at
        data_type: timestamptz
        description: When CBS published the release.
      - name: landed_at
        data_type: timestamptz
        description: When the release last arrived completely.
      - name: is_stand_in
        data_type: boolean
        description: True for the synthetic values that the demo uses when it cannot reach CBS.
      - name: is_current
        data_type: boolean
        description: >-
          True for the release that the marts show: the table's newest that passed its audit.
      - name: fault
        data_type: text
        description: Why the release is held back, such as a missing row or being a selection. Null if valid.

  - name: dim_cbs_code
    description: One row per code of each dimension of each table's current release.
    columns:
      - name: table_id
        data_type: text
        description: StatLine's id of the table, such as 83140ENG.
      - name: dimension_key
        data_type: text
        description: CBS's key of the dimension, as in `dimensions` of fct_cbs_observation.
      - name: code
        data_type: text
        description: The code, trimmed.
      - name: title
        data_type: text
        description: CBS's title of the code.
      - name: group_path
        data_type: text[]
        description: The titles of the category groups above the code, outermost first.
      - name: status
        data_type: text
        description: >-
          Voorlopig, NaderVoorlopig or Definitief (provisional, revised provisional, final), if CBS says.

  - name: dim_date
    description: One row per day from 1946 to 2075.
    time_spine: {standard_granularity_column: calendar_date}
    constraints:
      - {type: primary_key, columns: [calendar_date]}
    columns:
      - name: calendar_date
        data_type: date
        description: The Dutch calendar day.
        granularity: day
      - name: year
        data_type: integer
        description: The calendar year.
      - name: quarter
        data_type: integer
        description: The quarter of the year, 1 to 4.
      - name: month
        data_type: integer
        description: The month, 1 to 12.
      - name: iso_week
        data_type: integer
        description: The ISO week, 1 to 53.
      - name: iso_weekday
        data_type: integer
        description: 1 is Monday, 7 is Sunday.
      - name: is_weekend
        data_type: boolean
        description: True on Saturday and Sunday.
      - name: holiday_name
        data_type: text
        description: The Dutch name of the public holiday, if it is one.
      - name: is_holiday
        data_type: boolean
        description: True on a public holiday, Good Friday and Liberation Day included.
      - name: is_working_day
        data_type: boolean
        description: True from Monday to Friday, except on holidays.
      - name: quarter_hours
        data_type: integer
        description: >-
          The length of the day in quarter-hours: 96, or 92 or 100 when the clocks change.

  - name: dim_period
    description: One row per period that a current release has rows for.
    constraints:
      - {type: primary_key, columns: [period_code]}
    columns:
      - name: period_code
        data_type: text
        description: CBS's code, such as 2024JJ00, 2024KW01 or 2024MM01.
      - name: grain
        data_type: text
        description: The kind of period. One table can mix them, so filter on it before adding up.
        data_tests:
          - accepted_values:
              arguments:
                values: [year, half_year, quarter, month, week, day, school_year, other]
      - name: year
        data_type: integer
        description: The year in the code.
      - name: start_date
        data_type: date
        description: The first day. Null for the grain `other`.
      - name: end_date
        data_type: date
        description: The last day, included. Null for the grain `other`.

  - name: dim_energy_carrier
    description: One row per energy carrier of the energy balance, totals included.
    constraints:
      - {type: primary_key, columns: [carrier_code]}
    columns:
      - name: carrier_code
        data_type: text
        description: CBS's code, such as E006560. T001027 is the total of all carriers.
      - name: carrier_name
        data_type: text
        description: A short name, or CBS's title for an unclassified carrier.
      - name: cbs_title
        data_type: text
        description: CBS's title in the current release.
      - name: parent_code
        data_type: text
        description: The total that this carrier is a part of.
        data_tests:
          - relationships:
              arguments: {to: ref('dim_energy_carrier'), field: carrier_code}
      - name: top_level_code
        data_type: text
        description: The top-level carrier above it, or its own code.
      - name: depth
        data_type: integer
        description: 0 for the total, 1 for the top level, and so on. Null if unclassified.
      - name: is_top_level
        data_type: boolean
        description: True for the carriers that add up to the total.
      - name: energy_class
        data_type: text
        description: >-
          Its origin. `secondary` is made from other carriers, and `mixed` is a total of several classes.
        data_tests:
          - accepted_values:
              arguments:
                values: [fossil, renewable, nuclear, secondary, other, mixed, unknown]
      - name: is_unclassified
        data_type: boolean
        description: True for a code that CBS publishes and the seed energy_carriers lacks.

  - name: dim_sector
    description: One row per sector or subsector of final energy use.
    constraints:
      - {type: primary_key, columns: [sector_code]}
    columns:
      - name: sector_code
        data_type: text
        description: The sector, such as `households`, or subsector, such as `road`.
      - name: sector_name
        data_type: text
        description: Its name.
      - name: parent_code
        data_type: text
        description: The sector of a subsector. Industry's subsectors do not always add up to it.
      - name: is_top_level
        data_type: boolean
        description: True for the seven sectors that add up to final energy use.
      - name: measure_key
        data_type: text
        description: The column of 83140ENG that holds it in the current release.

  - name: dim_region
    description: >-
      One row per country, province, municipality, district and neighbourhood that a current release names.
    constraints:
      - {type: primary_key, columns: [region_code]}
    columns:
      - name: region_code
        data_type: text
        description: CBS's code, such as NL01, PV27, GM0363, WK036300 or BU03630000.
      - name: region_name
        data_type: text
        description: The region's name.
      - name: region_level
        data_type: text
        description: Its level in the hierarchy.
        data_tests:
          - accepted_values:
              arguments:
                values: [country, province, municipality, district, neighbourhood]
      - name: parent_code
        data_type: text
        description: The region one level up. The country, for a municipality whose province is not known.
      - name: municipality_code
        data_type: text
        description: The municipality that it lies in, or its own code.
      - name: province_code
        data_type: text
        description: The region's province, or its own code. Null for the country and former municipalities.
      - name: province_name
        data_type: text
        description: That province's name.
      - name: is_former
        data_type: boolean
        description: True if its municipality is not in the area registry, 86059NED, any more.
