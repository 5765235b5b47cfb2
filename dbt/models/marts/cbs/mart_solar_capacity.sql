with measures as (

    {{ select_cbs_measures('85005NED', ['installations', 'capacity_kwp', 'production_gwh']) }}

),

with_codes as (

    select
        *,
        dimensions ->> 'RegioS' as region_code,
        dimensions ->> 'SectorEnVermogensklasse' as sector
    from measures

),

-- The table's sectors and size classes overlap. These are its total, and dwellings.
pivoted as (

    select
        period_code,
        region_code,
        max(installations) filter (where sector = 'E007161') as installations,
        max(capacity_kwp) filter (where sector = 'E007161') as capacity_kwp,
        max(production_gwh) filter (where sector = 'E007161') as production_gwh,
        max(installations) filter (where sector = 'E007037') as dwelling_installations,
        max(capacity_kwp) filter (where sector = 'E007037') as dwelling_capacity_kwp
    from with_codes
    group by period_code, region_code

)

select
    periods.year,
    regions.region_code,
    regions.region_name,
    regions.region_level,
    regions.province_code,
    pivoted.installations,
    pivoted.capacity_kwp,
    pivoted.dwelling_installations,
    pivoted.dwelling_capacity_kwp,
    pivoted.production_gwh
from pivoted
inner join {{ ref('dim_period') }} as periods on pivoted.period_code = periods.period_code
inner join {{ ref('dim_region') }} as regions on pivoted.region_code = regions.region_code
where periods.grain = 'year' and coalesce(pivoted.installations, pivoted.capacity_kwp) is not null
