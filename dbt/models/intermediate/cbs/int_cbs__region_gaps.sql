{{ config(materialized='ephemeral') }}

with neighbourhood_releases as materialized (

    select
        releases.release_id,
        array_agg(areas.dimensions ->> 'WijkenEnBuurten') as region_codes
    from {{ ref('stg_cbs__releases') }} as releases
    inner join {{ ref('stg_cbs__rows') }} as areas on releases.release_id = areas.release_id
    where releases.table_id = '83765NED'
    group by releases.release_id

)

-- Neighbourhoods are ranked within their municipality, so one that has any needs all of them.
select
    releases.release_id,
    null as period_code,
    jsonb_build_object('WijkenEnBuurten', missing.code) as dimensions,
    null as measure_key
from neighbourhood_releases as releases
cross join
    lateral (
        select codes.code
        from {{ source('cbs', 'codes') }} as codes
        where
            codes.release_id = releases.release_id
            and codes.code like 'BU%'
            and left(codes.code, 6) = any(array(select distinct left(unnest(releases.region_codes), 6)))
        except
        select unnest(releases.region_codes)
    ) as missing

union all

-- dim_region marks a municipality without a row as former.
select
    releases.release_id,
    null as period_code,
    jsonb_build_object('RegioS', missing.code) as dimensions,
    case
        when
            exists (
                select from {{ source('cbs', 'rows') }} as areas
                where areas.release_id = releases.release_id and areas.dimensions ->> 'RegioS' = missing.code
            )
            then 'the province'
    end as measure_key
from {{ ref('stg_cbs__releases') }} as releases
cross join
    lateral (
        select codes.code
        from {{ source('cbs', 'codes') }} as codes
        where codes.release_id = releases.release_id and codes.code ~ '^GM[0-9]{4}$'
        except
        select municipalities.municipality_code
        from {{ source('cbs', 'municipalities') }} as municipalities
        where municipalities.release_id = releases.release_id and municipalities.province_code is not null
    ) as missing
where releases.table_id = '86059NED'
