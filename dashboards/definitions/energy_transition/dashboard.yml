title: Energy transition
description: Where Dutch energy comes from and where it goes, from the national statistics.
credit: "Source: Statistics Netherlands (CBS), StatLine, CC BY 4.0. Boundaries: CBS and Kadaster."
refresh_seconds: 5
filters:
  - {name: from_year, title: From year, default: "1946", choices: years}
  - {name: to_year, title: To year, default: Latest, choices: years}
  - {name: carrier, title: Carrier, default: All, choices: carriers}
  - {name: region, title: Region, default: Netherlands, choices: regions}
sections:
  - title: Supply
    empty: &no_balance >-
      The energy balance has no figures for this choice, or is not loaded.
      Load it with `stroomlijn cbs replay` and `stroomlijn batch`.
    cards:
      - {name: year, title: Year shown, type: number, query: headline, value: year_shown, width: 4, caveat: stand_in}
      - name: total_supply
        title: Total supply
        type: number
        query: headline
        value: total_supply_pj
        unit: PJ
        width: 5
        caveat: stand_in
        description: All carriers together, whichever is chosen.
      - {name: change, title: Change in a year, type: number, query: headline, value: yoy_change_pct, unit: "%", width: 5, caveat: stand_in}
      - {name: renewable, title: Renewable share, type: number, query: headline, value: renewable_share_pct, unit: "%", width: 5, caveat: stand_in}
      - {name: fossil, title: Fossil share, type: number, query: headline, value: fossil_share_pct, unit: "%", width: 5, caveat: stand_in}
      - name: mix
        title: The energy mix
        type: bar
        x: year
        x_title: Year
        series: carrier
        value: supply_pj
        unit: Supply (PJ)
        width: 16
        caveat: stand_in
        description: Electricity is the balance of imports and exports, and so can be negative.
      - name: renewable_share
        title: Renewable share of supply
        type: line
        x: year
        x_title: Year
        value: renewable_share_pct
        unit: Share (%)
        width: 8
        caveat: stand_in
  - title: Final use
    empty: *no_balance
    cards:
      - name: sectors
        title: Use per sector
        type: line
        x: year
        x_title: Year
        series: sector
        value: consumption_pj
        unit: Final use (PJ)
        caveat: stand_in
      - name: sector_mix
        title: What each sector used in the last year chosen
        type: bar
        horizontal: true
        x: sector
        series: carrier
        value: consumption_pj
        unit: Final use (PJ)
        caveat: stand_in
  - title: Electricity
    empty: >-
      Monthly electricity starts in 2015. Load it with `stroomlijn cbs replay 84575ENG` and `stroomlijn batch`.
    cards:
      - name: electricity_mix
        title: Production per month, over at most ten years
        type: bar
        x: month_date
        x_title: Month
        series: source
        value: production_gwh
        unit: Production (GWh)
        width: 24
  - title: Regions
    empty: >-
      CBS's regional tables have no figures for this choice, or are not loaded.
      Load them with `stroomlijn cbs replay` and `stroomlijn batch`.
    cards:
      - {name: solar, title: Solar capacity (MWp), type: number, width: 8}
      - {name: gas, title: Gas per dwelling (m³), type: number, query: dwelling, value: gas, width: 8}
      - {name: electricity, title: Electricity per dwelling (kWh), type: number, query: dwelling, value: electricity, width: 8}
      - {name: solar_map, title: Solar capacity per province, type: map, regions: province, x: region_name, value: capacity_mwp, unit: MWp, width: 8}
      - {name: gas_map, title: Gas per dwelling, type: map, query: dwelling_map, x: region_name, value: gas_m3, unit: m³ a year, width: 8}
      - {name: electricity_map, title: Electricity per dwelling, type: map, query: dwelling_map, x: region_name, value: electricity_kwh, unit: kWh a year, width: 8}
  - title: Releases
    empty: Nothing has been replayed. Watch the years arrive with `stroomlijn cbs replay 83140ENG --rate 2`.
    cards:
      - name: replay
        title: The latest replay of the energy balance, as it lands
        type: line
        x: year
        x_title: Year
        series: carrier
        value: supply_pj
        unit: Supply (PJ)
        width: 12
        caveat: replayed_stand_in
      - {name: replays, title: Tables, type: table}
      - name: revisions
        title: The five largest revisions in each table's latest release
        type: table
        width: 24
        empty: No figure has been revised. Revisions show once a second release of a table is loaded.
