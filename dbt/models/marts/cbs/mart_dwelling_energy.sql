{{ config(indexes=[{'columns': ['year', 'dwelling_type']}]) }}

with dwelling_types (code, dwelling_type) as (

    values
        ('T001100', 'all'),
        ('ZW25810', 'apartment'),
        ('ZW25805', 'terraced'),
        ('ZW25806', 'corner'),
        ('ZW10300', 'semi_detached'),
        ('ZW10320', 'detached'),
        ('1014800', 'owner_occupied'),
        ('1014850', 'rented')

),

averages as (

    {{ select_cbs_measures(
        '81528ENG', ['gas_m3', 'electricity_kwh', 'net_electricity_kwh', 'district_heating_pct']
    ) }}

)

select
    periods.year,
    regions.region_code,
    regions.region_name,
    regions.region_level,
    regions.province_code,
    coalesce(dwelling_types.dwelling_type, averages.dimensions ->> 'HousingCharacteristics') as dwelling_type,
    averages.gas_m3,
    averages.electricity_kwh,
    averages.net_electricity_kwh,
    averages.district_heating_pct
from averages
inner join {{ ref('dim_period') }} as periods on averages.period_code = periods.period_code
inner join {{ ref('dim_region') }} as regions on averages.dimensions ->> 'Regions' = regions.region_code
left join dwelling_types on averages.dimensions ->> 'HousingCharacteristics' = dwelling_types.code
-- CBS keeps a blank row for each year in which a municipality did not exist.
where
    periods.grain = 'year'
    and coalesce(
        averages.gas_m3, averages.electricity_kwh, averages.net_electricity_kwh, averages.district_heating_pct
    ) is not null
