title: Portfolio
description: What your connections use and feed in, from settled figures. Days are Dutch.
credit: "Averages, prices and names of regions: Statistics Netherlands (CBS), CC BY 4.0."
filters:
  - {name: municipality, title: Municipality, default: All, choices: municipalities}
  - {name: days, title: Latest days, default: 30}
  - {name: meter, title: Meter id, default: (first)}
sections:
  - title: Use
    empty: Nothing is settled for this choice. Send readings with `stroomlijn meters import`, then run `stroomlijn batch`.
    cards:
      - {name: connections, title: Connections, type: number, query: totals, value: meters, width: 6, description: On the day when most were counted.}
      - {name: taken, title: Electricity taken, type: number, query: totals, value: import_kwh, unit: kWh, width: 6}
      - {name: fed_in, title: Electricity fed in, type: number, query: totals, value: export_kwh, unit: kWh, width: 6}
      - {name: gas, title: Gas, type: number, query: totals, value: gas_m3, unit: m³, width: 6}
      - name: daily
        title: Electricity per day
        type: bar
        stacked: false
        x: local_date
        x_title: Day
        series: direction
        value: energy_kwh
        unit: Energy (kWh)
        description: At most the latest 900 days. The first and the last may be partly covered.
      - {name: daily_gas, title: Gas per day, type: bar, x: local_date, x_title: Day, series: fuel, value: gas_m3, unit: Gas (m³)}
  - title: Against CBS's averages
    description: Our newest nearly whole year, beside CBS's nearest year for the same municipalities and dwelling types.
    empty: >-
      This needs settled homes with a dwelling type, and CBS's use per dwelling:
      `stroomlijn cbs replay 81528ENG`, then `stroomlijn batch`.
    cards:
      - {name: electricity_against_cbs, title: Electricity per home, query: against_cbs, type: bar, stacked: false, x: dwelling, series: whose, value: electricity_kwh, unit: kWh a year, caveat: estimated}
      - {name: gas_against_cbs, title: Gas per home, query: against_cbs, type: bar, stacked: false, x: dwelling, series: whose, value: gas_m3, unit: m³ a year, caveat: estimated}
  - title: Peaks and reverse flow
    description: >-
      Measured and reported are shares of the peak. Use that is interpolated between readings, or reported for
      intervals longer than a quarter-hour, is spread evenly and shows no real peak.
    empty: Nothing is settled for this choice. `stroomlijn batch` finds the peaks.
    cards:
      - name: peaks
        title: The ten highest municipal peaks of the last twelve months
        type: table
        width: 24
        description: The mean power of a quarter-hour.
      - name: reverse_flow
        title: Where most flows back to the grid, in the last twelve months
        type: table
        width: 24
        empty: No municipality has fed in more than it took in any settled quarter-hour.
  - title: The end of net metering
    description: >-
      What the same use costs extra when feed-in is not set off against use, over each connection's last twelve
      months. Connections with part of a year are shown apart, because their days do not predict a year.
    empty: >-
      This needs settled connections that feed in, and CBS's prices:
      `stroomlijn cbs replay 85592ENG`, then `stroomlijn batch`.
    cards:
      - {name: feeding_in, title: "Feeding in, with a full year", type: number, query: net_metering, value: connections, width: 8}
      - name: extra_cost
        title: Their extra cost a year
        type: number
        query: net_metering
        value: extra_cost_eur
        unit: €
        width: 8
        empty: &full_year_hint This needs connections with 360 settled days, and prices.
      - {name: average_extra_cost, title: For each a year, type: number, query: net_metering, value: average_eur, unit: €, width: 8, empty: *full_year_hint}
      - {name: part_year_feeding_in, title: "Feeding in, with part of a year", type: number, query: net_metering, value: part_year_connections, width: 6}
      - name: part_year_extra_cost
        title: Their extra cost so far
        type: number
        query: net_metering
        value: part_year_extra_cost_eur
        unit: €
        width: 6
        empty: &part_year_hint This needs connections that feed in with fewer than 360 settled days, and prices.
      - {name: part_year_average_extra_cost, title: For each so far, type: number, query: net_metering, value: part_year_average_eur, unit: €, width: 6, empty: *part_year_hint}
      - {name: days_covered, title: Over on average, type: number, query: net_metering, value: days, unit: days, width: 6, empty: *part_year_hint}
      - name: net_metering_ranking
        title: The twelve municipalities where it costs most
        type: bar
        stacked: false
        x: municipality
        series: coverage
        value: extra_cost_eur
        unit: Extra cost (€)
        width: 24
        description: Ranked by the connections with a full year, and then by the others.
  - title: One meter
    access: meters
    empty: Your login sees no settled figures of this meter. Check its id, or run `stroomlijn batch`.
    cards:
      - {name: meter_details, title: Connection, type: table, width: 24}
      - name: meter_quarters
        title: Electricity taken per quarter-hour, in its latest week
        type: bar
        x: clock_at
        x_title: Time
        series: quality
        value: import_wh
        unit: Energy (Wh)
        width: 24
        description: Estimated figures are spread over a gap, reported ones come from a file of use, and edited ones from a person.
      - {name: meter_days, title: "Electricity taken per day, in its latest year", type: bar, x: local_date, x_title: Day, series: electricity_quality, value: import_kwh, unit: Energy (kWh)}
      - {name: meter_gas, title: "Gas per day, in its latest year", query: meter_days, type: bar, x: local_date, x_title: Day, series: gas_quality, value: gas_m3, unit: Gas (m³)}
