title: Live
description: What the fleet takes from the grid and feeds in, as it happens. Times are Dutch.
credit: "Names of regions: Statistics Netherlands (CBS), CC BY 4.0."
refresh_seconds: 3
sections:
  - title: Now
    empty: No readings of this period have arrived. Send some with `stroomlijn meters p1` or `stroomlijn meters simulate --live`.
    cards:
      - name: power_taken
        title: Power taken
        type: number
        unit: kW
        width: 5
        description: The mean power of each reporting meter between its last two readings, added up.
      - {name: power_fed_in, title: Power fed in, type: number, unit: kW, width: 5}
      - {name: meters_reporting, title: Meters reporting, type: number, width: 4}
      - {name: freshness, title: Newest reading, type: number, unit: s ago, width: 5}
      - name: settled_until
        title: Settled until
        type: number
        width: 5
        empty: No batch has run. It runs every night, or now with `stroomlijn batch`.
        description: Figures before this moment come from the batch. Later ones are provisional.
      - name: last_hour
        title: The last hour, by minute
        type: line
        x: minute_at
        x_title: Time
        series: direction
        value: power_kw
        unit: Mean power (kW)
        description: The newest minutes fill up as meters report.
      - name: today
        title: Taken today, against the same day last week
        type: line
        x: clock_at
        x_title: Time
        series: period
        value: import_kw
        unit: Mean power (kW)
        description: By quarter-hour. The line changes colour where settled figures end.
  - title: Where
    empty: No meter is reporting now.
    cards:
      - {name: provinces, title: Power per province, x: province, series: direction, value: power_kw, type: bar, horizontal: true, stacked: false, unit: Power (kW)}
      - {name: top_municipalities, title: The ten municipalities that take most, type: table}
