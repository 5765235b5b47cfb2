models:
  - name: mart_area_peak
    description: >-
      One row per municipality and Dutch month, from settled quarter-hours of all its meters together. An area
      feeds back in a quarter in which its meters export more than they import.
    data_tests:
      - unique:
          arguments: {column_name: "(municipality_code, month_date)"}
    columns:
      - name: municipality_code
        description: CBS's code, such as GM0363, or `unknown`.
        data_tests: [not_null]
      - name: month_date
        description: The first day of the month.
        data_tests: [not_null]
      - name: peak_import_kw
        description: The highest import of a quarter-hour, as average power.
      - name: peak_import_at
        description: When that quarter starts; of equal quarters, the first.
      - name: peak_feed_back_kw
        description: The highest export minus import, as average power. Null if the area never fed back.
      - name: peak_feed_back_at
        description: When that quarter starts.
      - name: feed_back_hours
        description: How long the area fed back.
        data_tests: [not_null]
      - name: feed_back_wh
        description: Export minus import, over the quarters in which it fed back.
        data_tests: [not_null]
      - name: earliest_feed_back_time
        description: The earliest Dutch time of day at which such a quarter starts.
      - name: latest_feed_back_time
        description: The latest Dutch time of day at which such a quarter starts.
      - name: meters
        description: The most electricity meters in any one quarter.
      - name: version
        description: Changes whenever a batch changes the municipality's month; identifies outdated rows.
      - name: peak_import_measured_pct
        description: >-
          The share of peak_import_kw that was measured. The rest is reported, edited, or interpolated between
          readings, which flattens peaks. Null if the peak is zero.
      - name: peak_import_reported_pct
        description: The share that comes from files of use per interval, prorated if the interval is longer.
      - name: peak_feed_back_measured_pct
        description: The measured share of the import and export in the quarter of peak_feed_back_kw.
      - name: peak_feed_back_reported_pct
        description: The reported share of the same.
      - name: measured_days_pct
        description: >-
          The share of the month's meter-days whose electricity values are all measured. The other days may
          hide a higher peak, or hours of feeding back.

  - name: mart_cbs_comparison
    description: >-
      One row per municipality, dwelling type, calendar year and fuel, with the yearly use of the registered
      households and CBS's average (81528ENG). Connections above 55 kW are left out.
    data_tests:
      - unique:
          arguments: {column_name: "(municipality_code, dwelling_type, year, fuel)"}
    columns:
      - name: municipality_code
        description: CBS's code, such as GM0363.
        data_tests: [not_null]
      - name: dwelling_type
        description: >-
          apartment, terraced, corner, semi_detached or detached. Households without a type are `all`, and
          match
          CBS's average of all dwellings. Any other type is `other`, and matches none.
        data_tests: [not_null]
      - name: year
        description: The calendar year of the metered use.
        data_tests: [not_null]
      - name: fuel
        description: >-
          `electricity` is import, not net of export, as is CBS's supply. `gas` covers households with gas.
        data_tests:
          - accepted_values:
              arguments: {values: [electricity, gas]}
      - name: unit
        description: kWh or m3.
      - name: homes
        description: The households in our_average. If any cover 95% of the year's use, only those count.
      - name: days
        description: The days with values, on average per household.
      - name: is_estimate
        description: True if no household covers the year, so that the average is extrapolated by season.
      - name: our_average
        description: >-
          Use per household per year. Days without values are extrapolated from seasonal shares,
          in which a day in January weighs more than one in July.
        data_tests: [not_null]
      - name: cbs_average
        description: CBS's use per dwelling per year. Null without that table, or where CBS gives none.
      - name: cbs_year
        description: The year of CBS's value, which is `year` or else the nearest available.
      - name: difference_pct
        description: The difference of our_average from cbs_average, in percent.

  - name: mart_net_metering
    description: >-
      One row per connection that has import, with what its last year of electricity costs with net metering
      and, as from 2027-01-01, without. Fixed charges and the tax refund are the same either way, and left
      out. Costs are null without prices.
    columns:
      - name: meter_id
        description: The connection.
        data_tests: [unique, not_null]
      - name: municipality_code
        description: Its municipality on last_date, or `unknown`.
        data_tests: [not_null]
      - name: first_date
        description: The first day with values in the year that ends on last_date.
      - name: last_date
        description: Its last day with values.
      - name: days
        description: How many days of that year have values.
      - name: is_full_year
        description: >-
          True from 360 days on. Otherwise all values are of those days alone, and do not predict a year,
          because summer's export is netted with winter's import.
      - name: import_wh
        description: Taken from the grid.
        data_tests: [not_null]
      - name: export_wh
        description: Fed in; 0 for a meter without such a register.
        data_tests: [not_null]
      - name: price_eur_per_kwh
        description: >-
          The all-in price: STROOMLIJN_ELECTRICITY_EUR_PER_KWH, or else CBS's newest month (85592ENG).
      - name: feed_in_eur_per_kwh
        description: >-
          The feed-in tariff: STROOMLIJN_FEED_IN_EUR_PER_KWH, or else half of CBS's delivery rate before VAT.
      - name: cbs_price_month_date
        description: The month of CBS's prices. Null if none was used.
      - name: cost_with_netting_eur
        description: Net import at the price, or net export at the feed-in tariff. Negative is income.
      - name: cost_without_netting_eur
        description: All import at the price, minus all export at the feed-in tariff.
      - name: extra_cost_eur
        description: What the end of net metering costs, which is the difference.

  - name: mart_net_metering_area
    description: >-
      One row per municipality, with the sums of mart_net_metering. The counted connections are those with a
      full year or, if there are none, all of them.
    columns:
      - name: municipality_code
        description: CBS's code, such as GM0363, or `unknown`.
        data_tests: [unique, not_null]
      - name: connections
        description: Connections that have import.
      - name: connections_feeding_in
        description: Those of them that fed in.
      - name: full_year_connections
        description: Those of them whose values cover a year.
      - name: days
        description: The days with values, on average per counted connection.
      - name: netted_wh
        description: The export that net metering offsets against import, of the counted connections.
      - name: extra_cost_eur
        description: >-
          What the end of net metering costs the counted connections, over those days. To add up
          municipalities, use full_year_extra_cost_eur or part_year_extra_cost_eur.
      - name: average_extra_cost_eur
        description: The same per counted connection that fed in.
      - name: is_full_year
        description: True if the counted connections have a full year; false if they have part of one.
      - name: full_year_connections_feeding_in
        description: Connections with a full year that fed in.
      - name: full_year_extra_cost_eur
        description: The extra cost per year of the connections with a full year. Null if there are none.
      - name: part_year_extra_cost_eur
        description: The extra cost of the other connections, over the days that they have. Null if none.
      - name: part_year_days
        description: The days with values, on average per connection with part of a year that fed in.
