models:
  - name: int_portfolio__meter_months
    description: >-
      One row per meter, municipality and Dutch month. It is incremental: a batch recomputes only the months
      that it changed, so that the marts need not read all daily rows.
    columns:
      - name: meter_id
        description: The connection.
      - name: municipality_code
        description: CBS's code, such as GM0363, or `unknown`.
      - name: month_date
        description: The first day of the month.
      - name: version
        description: Changes whenever a batch changes the municipality's month; identifies outdated rows.
      - name: first_date
        description: The first day with electricity.
      - name: last_date
        description: The last day with electricity.
      - name: import_wh
        description: Taken from the grid.
      - name: export_wh
        description: Fed in.
      - name: gas_dm3
        description: Gas used.
      - name: import_days
        description: The time that has import values, in days.
      - name: gas_days
        description: The time that has gas values, in days.

  - name: int_portfolio__homes
    description: >-
      The meter registry's periods of small connections, with dwelling types as CBS's marts name them.

  - name: int_portfolio__prices
    description: One row, with the configured electricity prices or else CBS's newest.

  - name: int_portfolio__seasons
    description: One row per month of the year, with its usual share of a year's use.
