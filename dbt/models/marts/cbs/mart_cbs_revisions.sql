{{ config(
    incremental_strategy='append',
    pre_hook='{% if is_incremental() and flags.FULL_REFRESH %}delete from {{ this }}{% endif %}',
    indexes=[{'columns': ['table_id', 'release_id']}],
    post_hook="delete from {{ this }} as revisions where not exists (
        select from {{ ref('int_cbs__releases') }} as releases
        where (releases.release_id, releases.previous_release_id)
            = (revisions.release_id, revisions.previous_release_id)
    )",
) }}

-- Releases are immutable, so each pair is compared once. When an older release arrives between them,
-- the post-hook deletes their comparison.
with pairs as materialized (

    select
        later.table_id,
        later.release_id,
        later.modified_at,
        earlier.release_id as previous_release_id,
        earlier.modified_at as previous_modified_at
    from {{ ref('int_cbs__releases') }} as later
    inner join {{ ref('int_cbs__releases') }} as earlier on later.previous_release_id = earlier.release_id
    {%- if is_incremental() %}
        where not exists (
            select from {{ this }} as stored
            where
                stored.table_id = later.table_id and stored.release_id = later.release_id
                and stored.previous_release_id = earlier.release_id
        )
    {%- endif %}

),

-- Columns are matched by name because their numbers change between releases.
measure_pairs as materialized (

    select
        pairs.release_id,
        measures.measure_name,
        max(measures.position) filter (where side.is_later) as position,
        max(measures.position) filter (where not side.is_later) as previous_position,
        max(measures.measure_key) filter (where side.is_later) as measure_key,
        max(measures.measure_key) filter (where not side.is_later) as previous_measure_key,
        (array_agg(measures.measure_title order by side.is_later desc))[1] as measure_title,
        (array_agg(measures.unit order by side.is_later desc))[1] as unit
    from pairs
    cross join
        lateral (values (pairs.release_id, true), (pairs.previous_release_id, false)) as side (id, is_later)
    inner join {{ ref('int_cbs__measures') }} as measures on side.id = measures.release_id
    group by pairs.release_id, measures.measure_name

),

row_pairs as materialized (

    select
        pairs.release_id,
        cbs_rows.period_code,
        cbs_rows.dimensions,
        max(cbs_rows.numbers) filter (where side.is_later) as numbers,
        max(cbs_rows.numbers) filter (where not side.is_later) as previous_numbers,
        (array_agg(cbs_rows.texts) filter (where side.is_later))[1] as texts,
        (array_agg(cbs_rows.texts) filter (where not side.is_later))[1] as previous_texts
    from pairs
    cross join
        lateral (values (pairs.release_id, true), (pairs.previous_release_id, false)) as side (id, is_later)
    inner join {{ ref('stg_cbs__rows') }} as cbs_rows on side.id = cbs_rows.release_id
    group by pairs.release_id, cbs_rows.period_code, cbs_rows.dimensions

),

cells as (

    select
        measure_pairs.*,
        row_pairs.period_code,
        row_pairs.dimensions,
        row_pairs.previous_numbers[measure_pairs.previous_position] as previous_value,
        row_pairs.numbers[measure_pairs.position] as value,
        {{ trim_cbs_text('row_pairs.previous_texts ->> measure_pairs.previous_measure_key') }}
            as previous_text_value,
        {{ trim_cbs_text('row_pairs.texts ->> measure_pairs.measure_key') }} as text_value
    from row_pairs
    inner join measure_pairs on row_pairs.release_id = measure_pairs.release_id
    -- If no column has moved, most rows are identical and need no unpacking.
    where
        (row_pairs.numbers, row_pairs.texts)
        is distinct from (row_pairs.previous_numbers, row_pairs.previous_texts)
        or row_pairs.release_id in (
            select moved.release_id from measure_pairs as moved
            where moved.position is distinct from moved.previous_position
        )

)

select
    pairs.table_id,
    pairs.previous_release_id,
    pairs.release_id,
    pairs.previous_modified_at,
    pairs.modified_at,
    cells.period_code,
    cells.dimensions,
    cells.measure_name,
    cells.measure_title,
    cells.previous_measure_key,
    cells.measure_key,
    cells.unit,
    case
        when cells.previous_value is null and cells.previous_text_value is null then 'added'
        when cells.value is null and cells.text_value is null then 'withdrawn'
        else 'revised'
    end as change_type,
    cells.previous_value,
    cells.value,
    cells.value - cells.previous_value as change,
    {{ compute_percentage('cells.value - cells.previous_value', 'cells.previous_value') }} as change_pct,
    cells.previous_text_value,
    cells.text_value
from cells
inner join pairs on cells.release_id = pairs.release_id
where (cells.previous_value, cells.previous_text_value) is distinct from (cells.value, cells.text_value)
