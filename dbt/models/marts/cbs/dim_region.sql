{{ config(indexes=[{'columns': ['parent_code']}]) }}

with memberships as materialized (

    select municipalities.*
    from {{ ref('stg_cbs__municipalities') }} as municipalities
    where municipalities.release_id = (
        select releases.release_id from {{ ref('int_cbs__releases') }} as releases
        where releases.table_id = '86059NED' and releases.is_current
    )

),

area_registry as (

    select count(*) > 0 as is_loaded from memberships

),

-- Tables of different years name a region differently. 86059NED takes precedence, then the newest table.
region_titles as (

    select
        codes.code,
        -- Titles disambiguate homonyms with a suffix, as in "Utrecht (PV)" and "Utrecht (gemeente)".
        nullif(regexp_replace(codes.title, ' \((PV|gemeente)\)$', ''), codes.code) as title,
        releases.table_id = '86059NED' as is_from_registry,
        releases.modified_at
    from {{ ref('stg_cbs__codes') }} as codes
    inner join {{ ref('int_cbs__releases') }} as releases on codes.release_id = releases.release_id
    where releases.is_current and releases.region_keys ? codes.dimension_key

    union all

    select
        province_code as code,
        province_name as title,
        true as is_from_registry,
        null as modified_at
    from memberships

),

regions as (

    select distinct on (region_code)
        -- Neighbourhood tables call the country NL00, and the others NL01.
        replace(code, 'NL00', 'NL01') as region_code,
        title,
        {{ parse_region_level('code') }} as region_level,
        case when left(code, 2) in ('GM', 'WK', 'BU') then 'GM' || substr(code, 3, 4) end as municipality_code
    from region_titles
    where {{ parse_region_level('code') }} is not null
    order by region_code asc, title is null, is_from_registry desc, modified_at desc, title asc

)

select
    regions.region_code,
    coalesce(regions.title, regions.region_code) as region_name,
    regions.region_level,
    case regions.region_level
        when 'province' then 'NL01'
        when 'municipality' then coalesce(memberships.province_code, 'NL01')
        when 'district' then regions.municipality_code
        when 'neighbourhood' then 'WK' || substr(regions.region_code, 3, 6)
    end as parent_code,
    regions.municipality_code,
    case
        when regions.region_level = 'province' then regions.region_code else memberships.province_code
    end as province_code,
    case
        when regions.region_level = 'province' then regions.title else memberships.province_name
    end as province_name,
    regions.municipality_code is not null
    and memberships.municipality_code is null
    and area_registry.is_loaded as is_former
from regions
cross join area_registry
left join memberships on regions.municipality_code = memberships.municipality_code
