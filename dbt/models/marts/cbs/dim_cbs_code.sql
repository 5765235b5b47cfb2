{{ config(materialized='replaced_view', tags=['fixed']) }}

select
    releases.table_id,
    codes.dimension_key,
    codes.code,
    codes.title,
    codes.group_path,
    codes.status
from {{ ref('int_cbs__releases') }} as releases
inner join {{ ref('stg_cbs__codes') }} as codes on releases.release_id = codes.release_id
where releases.is_current
