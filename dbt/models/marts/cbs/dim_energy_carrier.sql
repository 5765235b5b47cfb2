with tree as (

    with recursive descendants as (

        select
            carrier_code,
            null::text as top_level_code,
            0 as depth
        from {{ ref('energy_carriers') }}
        where parent_code is null

        union all

        select
            children.carrier_code,
            coalesce(descendants.top_level_code, children.carrier_code) as top_level_code,
            descendants.depth + 1 as depth
        from descendants
        inner join {{ ref('energy_carriers') }} as children
            on descendants.carrier_code = children.parent_code

    )

    select * from descendants

),

published as (

    select distinct dimensions ->> 'EnergyCommodities' as carrier_code
    from ({{ select_cbs_measures('83140ENG', []) }}) as balance

),

titles as (

    select
        code,
        title
    from {{ ref('dim_cbs_code') }}
    where table_id = '83140ENG' and dimension_key = 'EnergyCommodities'

)

select
    coalesce(seeded.carrier_code, published.carrier_code) as carrier_code,
    coalesce(seeded.carrier_name, titles.title, published.carrier_code) as carrier_name,
    titles.title as cbs_title,
    seeded.parent_code,
    tree.top_level_code,
    tree.depth,
    coalesce(tree.depth = 1, false) as is_top_level,
    coalesce(seeded.energy_class, 'unknown') as energy_class,
    seeded.carrier_code is null as is_unclassified
from {{ ref('energy_carriers') }} as seeded
inner join tree on seeded.carrier_code = tree.carrier_code
full join published on seeded.carrier_code = published.carrier_code
left join titles on published.carrier_code = titles.code
