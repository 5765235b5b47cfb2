{%- set measure_names = [
    'production_mln_m3', 'other_production_mln_m3', 'pipeline_imports_mln_m3', 'lng_imports_mln_m3',
    'pipeline_exports_mln_m3', 'lng_exports_mln_m3', 'bunkers_mln_m3', 'stock_change_mln_m3',
    'consumption_mln_m3', 'closing_stock_mln_m3',
] -%}

with balance as (

    {{ select_cbs_measures('86103ENG', measure_names) }}

)

select
    periods.start_date as month_date,
    balance.{{ measure_names | join(', balance.') }}  -- noqa: LT09
from balance
inner join {{ ref('dim_period') }} as periods on balance.period_code = periods.period_code
where periods.grain = 'month'
