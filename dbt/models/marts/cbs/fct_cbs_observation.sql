{{ config(materialized='replaced_view', tags=['fixed']) }}

select
    releases.table_id,
    cbs_rows.period_code,
    cbs_rows.dimensions,
    measures.measure_key,
    cbs_rows.numbers[measures.position] as value,
    measures.unit,
    {{ trim_cbs_text('cbs_rows.texts ->> measures.measure_key') }} as text_value,
    measures.measure_title,
    measures.topic_path,
    periods.status as period_status,
    releases.release_id,
    releases.is_stand_in
from {{ ref('int_cbs__releases') }} as releases
inner join {{ ref('stg_cbs__rows') }} as cbs_rows on releases.release_id = cbs_rows.release_id
inner join {{ ref('stg_cbs__measures') }} as measures on releases.release_id = measures.release_id
left join {{ ref('stg_cbs__codes') }} as periods
    on
        releases.release_id = periods.release_id
        and releases.period_key = periods.dimension_key
        and cbs_rows.period_code = periods.code
where releases.is_current
