with balance_columns as (

    select measures.*
    from {{ ref('int_cbs__measures') }} as measures
    inner join {{ ref('int_cbs__releases') }} as releases on measures.release_id = releases.release_id
    where releases.table_id = '83140ENG' and releases.is_current

)

select
    sectors.sector_code,
    sectors.sector_name,
    sectors.parent_code,
    sectors.parent_code is null as is_top_level,
    balance_columns.measure_key
from {{ ref('energy_sectors') }} as sectors
left join balance_columns on sectors.sector_code = balance_columns.measure_name
