{%- set renewable = ['biomass', 'hydro', 'wind', 'solar'] %}
{%- set sources = ['nuclear', 'coal', 'oil', 'natural_gas', 'other_fuels', 'other'] + renewable -%}

with balance as (

    {{ select_cbs_measures('84575ENG', ['net_production'] + sources) }}

)

select
    periods.start_date as month_date,
    mix.source,
    mix.is_renewable,
    mix.production_gwh,
    {{ compute_percentage('mix.production_gwh', 'balance.net_production') }} as share_pct
from balance
inner join {{ ref('dim_period') }} as periods on balance.period_code = periods.period_code
cross join
    lateral (
        values
        {%- for name in sources %}
                ('{{ name }}', {{ (name in renewable) | lower }}, balance.{{ name }})
                {{- ',' if not loop.last }}
        {%- endfor %}
    ) as mix (source, is_renewable, production_gwh)
-- Before 2015 the months are not split by fuel, and the few known sources would look like the full mix.
where periods.grain = 'month' and balance.coal is not null and mix.production_gwh is not null
