{{ config(materialized='ephemeral') }}

with mart_table_releases as materialized (

    select
        releases.*,
        (
            select count(*) from {{ source('cbs', 'rows') }} as cbs_rows
            where cbs_rows.release_id = releases.release_id
        ) as row_count,
        (
            -- Within a year, months sort after quarters and the year itself.
            select max(cbs_rows.period_code) from {{ source('cbs', 'rows') }} as cbs_rows
            where cbs_rows.release_id = releases.release_id and cbs_rows.period_code ~ '^[12][0-9]{3}'
        ) as last_period_code
    from {{ ref('stg_cbs__releases') }} as releases
    where
        releases.table_id = '86059NED'
        or releases.table_id in (select bound.table_id from {{ ref('cbs_columns') }} as bound)

)

select
    release_id,
    source_release_id,
    omission
from {{ source('cbs', 'selections') }}

union all

-- A selection whose code lists were reduced too looks complete. But the tables that have their own marts
-- neither lose their latest period nor half of their rows: CBS gives such a redesign a new table id.
select
    later.release_id,
    earlier.release_id as source_release_id,
    case
        when later.row_count < earlier.row_count
            then format('%s of the %s rows', earlier.row_count - later.row_count, earlier.row_count)
        else 'the period ' || earlier.last_period_code
    end as omission
from mart_table_releases as later
inner join mart_table_releases as earlier
    on
        later.table_id = earlier.table_id
        and later.is_stand_in = earlier.is_stand_in
        and later.modified_at > earlier.modified_at
where later.row_count * 2 < earlier.row_count or later.last_period_code < earlier.last_period_code
