-- Each region with its path from the country down, as in "Nederland > Noord-Holland > Amsterdam".
with recursive paths as (

    select
        region_code,
        region_name as path
    from {{ ref('dim_region') }}
    where parent_code is null

    union all

    select
        children.region_code,
        paths.path || ' > ' || children.region_name as path
    from paths
    inner join {{ ref('dim_region') }} as children on paths.region_code = children.parent_code

)

select * from paths
order by path
