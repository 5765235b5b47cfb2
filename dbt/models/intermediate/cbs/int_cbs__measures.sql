{{ config(indexes=[{'columns': ['release_id', 'position'], 'unique': true}]) }}

with measures as (

    select
        measures.*,
        releases.table_id,
        row_number() over (same_stem order by measures.position) as occurrence,
        count(*) over same_stem as occurrences
    from {{ ref('stg_cbs__measures') }} as measures
    inner join {{ ref('stg_cbs__releases') }} as releases on measures.release_id = releases.release_id
    window same_stem as (partition by measures.release_id, measures.stem)

)

select
    measures.release_id,
    measures.table_id,
    measures.position,
    measures.measure_key,
    measures.stem,
    measures.is_text,
    measures.measure_title,
    measures.unit,
    bindings.measure_name is not null as is_bound,
    -- With the count in the name, repeated stems do not match across releases if their count changes.
    coalesce(
        bindings.measure_name,
        measures.stem || case
            when measures.occurrences = 1 then ''
            else format(' (%s of %s)', measures.occurrence, measures.occurrences)
        end
    ) as measure_name
from measures
left join {{ ref('cbs_columns') }} as bindings
    on
        measures.table_id = bindings.table_id
        and measures.stem = bindings.stem
        and measures.occurrence = bindings.occurrence
