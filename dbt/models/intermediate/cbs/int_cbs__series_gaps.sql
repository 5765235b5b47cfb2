{{ config(materialized='ephemeral') }}

{#- A series is the rows of one combination of codes. Each rule is a table, a JSON path that selects series,
    the measures that CBS publishes together, and the last year in which they are required. They are required
    from the first period in which one has a figure. Without a last year, that ends at the last such one.
-#}
{%- set ongoing = 9999 %}
{%- set all_carriers = '$.EnergyCommodities == "T001027"' %}
{%- set all_dwellings = '$.HousingCharacteristics == "T001100" && $.Regions like_regex ' %}
{%- set solar_sectors = '$.SectorEnVermogensklasse like_regex "E007161|E007037" && $.RegioS like_regex ' %}
{%- set rules = [
    ('83140ENG', '$.EnergyCommodities like_regex "T001027|E006459|E007215|E006560|E006602"',
        ['total_supply'], ongoing),
    ('83140ENG', '$.EnergyCommodities == "E006565"', ['total_supply'], none),
    ('83140ENG', all_carriers, ['final_energy_use', 'industry'], none),
    ('83140ENG', all_carriers, ['transport'], none),
    ('83140ENG', all_carriers, ['households'], none),
    ('83140ENG', all_carriers, ['services'], none),
    ('83140ENG', all_carriers, ['agriculture'], none),
    ('84575ENG', 'true', ['net_production'], ongoing),
    ('84575ENG', 'true', ['coal', 'natural_gas'], ongoing),
    ('86103ENG', 'true', [
        'production_mln_m3', 'other_production_mln_m3', 'pipeline_imports_mln_m3', 'lng_imports_mln_m3',
        'pipeline_exports_mln_m3', 'lng_exports_mln_m3', 'bunkers_mln_m3', 'stock_change_mln_m3',
        'consumption_mln_m3',
    ], ongoing),
    ('86103ENG', 'true', ['closing_stock_mln_m3'], ongoing),
    ('85592ENG', '$.VAT == "A048944"', [
        'gas_transport', 'gas_fixed_delivery', 'gas_delivery', 'gas_energy_tax', 'electricity_transport',
        'electricity_fixed_delivery', 'electricity_delivery', 'electricity_energy_tax', 'tax_refund',
    ], ongoing),
    ('85592ENG', '$.VAT == "A048944"', ['gas_surcharge', 'electricity_surcharge'], 2022),
    ('81528ENG', '$.Regions like_regex "^(NL|PV)"', ['gas_m3', 'electricity_kwh'], ongoing),
    ('81528ENG', all_dwellings ~ '"^(NL|PV)"', ['net_electricity_kwh'], ongoing),
    ('81528ENG', all_dwellings ~ '"^GM"', ['gas_m3', 'electricity_kwh'], none),
    ('85005NED', solar_sectors ~ '"^(NL|PV[23])"', ['installations', 'capacity_kwp'], ongoing),
    ('85005NED', solar_sectors ~ '"^GM"', ['installations', 'capacity_kwp'], none),
    ('85005NED', solar_sectors ~ '"^(NL|PV[23])"', ['production_gwh'], none),
] %}

with rules (table_id, series_filter, measure_names, last_year) as (

    -- noqa: disable=LT02,LT05
    values
        {%- for table_id, series_filter, names, last_year in rules %}
            (
                '{{ table_id }}', '{{ series_filter }}'::jsonpath,
                array['{{ names | join("', '") }}'], {{ last_year or 'null' }}
            )
            {{- ',' if not loop.last }}
        {%- endfor %}
    -- noqa: enable=LT02,LT05

),

-- The periods and the series that each table's mart reads.
scopes (table_id, period_pattern, period_format, period_length, series_filter) as (

    values
        ('83140ENG', 'JJ00', 'YYYY"JJ00"', interval '1 year', 'true'::jsonpath),
        ('84575ENG', 'MM(0[1-9]|1[0-2])', 'YYYY"MM"MM', '1 month', 'true'),
        ('86103ENG', 'MM(0[1-9]|1[0-2])', 'YYYY"MM"MM', '1 month', 'true'),
        ('85592ENG', 'MM(0[1-9]|1[0-2])', 'YYYY"MM"MM', '1 month', '$.VAT == "A048944"'),
        ('81528ENG', 'JJ00', 'YYYY"JJ00"', '1 year', '$.Regions like_regex "^(NL|PV|GM)"'),
        (
            '85005NED', 'JJ00', 'YYYY"JJ00"', '1 year',
            '$.SectorEnVermogensklasse like_regex "E007161|E007037" && $.RegioS like_regex "^(NL|PV|GM)"'
        )

),

series as materialized (

    select
        bindings.*,
        scopes.period_format,
        scopes.period_length,
        release_series.*
    from {{ ref('int_cbs__bindings') }} as bindings
    inner join scopes on bindings.table_id = scopes.table_id
    cross join
        lateral (
            select
                cbs_rows.dimensions,
                array_agg(cbs_rows.period_code order by cbs_rows.period_code) as period_codes,
                array_agg(cbs_rows.numbers order by cbs_rows.period_code) as numbers,
                min(min(cbs_rows.period_code)) over () as first_period_code,
                max(max(cbs_rows.period_code)) over () as last_period_code
            from {{ source('cbs', 'rows') }} as cbs_rows
            where
                cbs_rows.release_id = bindings.release_id
                and cbs_rows.period_code ~ ('^[12][0-9]{3}' || scopes.period_pattern || '$')
            group by cbs_rows.dimensions
        ) as release_series
    where jsonb_path_match(release_series.dimensions, scopes.series_filter)

)

select
    series.release_id,
    to_char(period_start, series.period_format) as period_code,
    series.dimensions,
    null as measure_key
from series
cross join
    lateral generate_series(
        to_date(series.first_period_code, series.period_format)::timestamp,
        to_date(series.last_period_code, series.period_format)::timestamp,
        series.period_length
    ) as period_start
where to_char(period_start, series.period_format) != all(series.period_codes)

union all

select
    series.release_id,
    cells.period_code,
    series.dimensions,
    series.measure_keys ->> cells.measure_name as measure_key
from series
inner join rules
    on series.table_id = rules.table_id and jsonb_path_match(series.dimensions, rules.series_filter)
cross join
    lateral (
        select
            period.period_code,
            measure_name,
            cell.value,
            min(period.period_code) filter (where cell.value is not null) over () as first_period_code,
            max(period.period_code) filter (where cell.value is not null) over () as last_period_code
        from unnest(series.period_codes) with ordinality as period (period_code, period_index)
        cross join unnest(rules.measure_names) as measure_name
        cross join
            lateral (
                values (series.numbers[period.period_index][(series.positions ->> measure_name)::integer])
            ) as cell (value)
    ) as cells
where
    cells.value is null
    and cells.period_code >= cells.first_period_code
    and (
        cells.period_code <= cells.last_period_code or left(cells.period_code, 4)::integer <= rules.last_year
    )
