unit_tests:
  - name: period_codes_are_parsed_into_date_ranges
    model: dim_period
    given:
      - input: ref('int_cbs__releases')
        rows: [{release_id: 1, is_current: true}]
      - input: ref('stg_cbs__rows')
        format: sql
        rows: >-
          select 1 as release_id, unnest(array[
            '2024JJ00', '2024HJ02', '2024KW04', '2024MM02', '2025W101', '2024SJ00', '20240229',
            '20230229', '2024MM13', '2024X000', '2020G400', 'Totaal', null
          ]) as period_code
    expect:
      format: csv
      rows: |
        period_code,grain,year,start_date,end_date
        2024JJ00,year,2024,2024-01-01,2024-12-31
        2024HJ02,half_year,2024,2024-07-01,2024-12-31
        2024KW04,quarter,2024,2024-10-01,2024-12-31
        2024MM02,month,2024,2024-02-01,2024-02-29
        2025W101,week,2025,2024-12-30,2025-01-05
        2024SJ00,school_year,2024,2024-08-01,2025-07-31
        20240229,day,2024,2024-02-29,2024-02-29
        20230229,other,2023,,
        2024MM13,other,2024,,
        2024X000,other,2024,,
        2020G400,other,2020,,
        Totaal,other,,,

  - name: padded_identifiers_are_trimmed_and_a_dot_is_null
    model: stg_cbs__municipalities
    given:
      - input: source('cbs', 'municipalities')
        rows:
          - {municipality_code: GM0363, province_name: "Noord-Holland     "}
          - {municipality_code: GM0998, province_name: ".         "}
          - {municipality_code: GM0999, province_name: "   "}
    expect:
      format: sql
      rows: >-
        select null::bigint as release_id, municipality_code, null::text as province_code, province_name
        from (values ('GM0363', 'Noord-Holland'), ('GM0998', null), ('GM0999', null))
          as expected (municipality_code, province_name)

  - name: dates_have_holidays_and_dst_lengths
    model: dim_date
    overrides:
      macros:
        select_date_range: >-
          select unnest(array['2025-03-30', '2025-04-20', '2025-04-26', '2025-04-27', '2025-10-26', '2016-05-05']
          )::date as calendar_date
    given: []
    expect:
      format: csv
      rows: |
        calendar_date,holiday_name,quarter_hours
        2025-03-30,,92
        2025-04-20,Eerste Paasdag,96
        2025-04-26,Koningsdag,96
        2025-04-27,,96
        2025-10-26,,100
        2016-05-05,"Bevrijdingsdag, Hemelvaartsdag",96
