{{ config(indexes=[{'columns': ['municipality_code']}]) }}

with measures as (

    {{ select_cbs_measures(
        '83765NED', ['inhabitants', 'dwellings', 'electricity_kwh', 'gas_m3', 'district_heating_pct']
    ) }}

),

-- CBS reuses neighbourhood codes from year to year, so the name must come from this table.
titles as (

    select
        code,
        title
    from {{ ref('dim_cbs_code') }}
    where table_id = '83765NED'

)

select
    regions.region_code as neighbourhood_code,
    coalesce(titles.title, regions.region_name) as neighbourhood_name,
    regions.parent_code as district_code,
    regions.municipality_code,
    municipalities.region_name as municipality_name,
    measures.inhabitants,
    measures.dwellings,
    measures.electricity_kwh,
    measures.gas_m3,
    {%- for prefix, partition_clause in [('', 'partition by regions.municipality_code'), ('national_', '')] %}
        {%- for fuel, measure in [('electricity', 'electricity_kwh'), ('gas', 'gas_m3')] %}
            case
                when measures.{{ measure }} is not null
                    then rank() over ({{ partition_clause }} order by measures.{{ measure }} desc nulls last)
            end as {{ prefix }}{{ fuel }}_rank,
        {%- endfor %}
    {%- endfor %}
    measures.district_heating_pct
from measures
inner join
    {{ ref('dim_region') }} as regions
    on measures.dimensions ->> 'WijkenEnBuurten' = regions.region_code
left join {{ ref('dim_region') }} as municipalities on regions.municipality_code = municipalities.region_code
left join titles on regions.region_code = titles.code
where regions.region_level = 'neighbourhood'
