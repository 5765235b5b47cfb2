{{ config(
    materialized='incremental',
    incremental_strategy='replace',
    on_schema_change='append_new_columns',
    full_refresh=false,
) }}

with errors as (

    select
        *,
        'shape' as fault_kind
    from {{ ref('int_cbs__shape_faults') }}

    union all

    select
        *,
        'identity' as fault_kind
    from {{ ref('int_cbs__identity_faults') }}

    union all

    select
        *,
        'completeness' as fault_kind
    from {{ ref('int_cbs__completeness_faults') }}

),

-- A missing column also causes the other errors, so shape errors take precedence.
release_errors as materialized (

    select distinct on (release_id)
        release_id,
        max(fault_kind) as fault_kind,
        string_agg(fault, '; ' order by fault_kind, fault) as fault
    from errors
    where fault is not null
    group by release_id, fault_kind = 'shape'
    order by release_id asc, max(fault_kind) = 'shape' desc

),

-- A selection is held back only in favour of a release that the marts can show.
selections as (

    select distinct on (releases.release_id)
        releases.release_id,
        format(
            'it is a selection that lacks %s of the release of %s',
            pairs.omission, (sources.modified_at at time zone {{ get_local_timezone() }})::date
        ) as fault,
        max(sources.modified_at) over same_release as source_modified_at,
        max(sources.landed_at) over same_release as source_landed_at
    from {{ ref('int_cbs__selections') }} as pairs
    inner join {{ ref('stg_cbs__releases') }} as releases on pairs.release_id = releases.release_id
    inner join {{ ref('stg_cbs__releases') }} as sources on pairs.source_release_id = sources.release_id
    where sources.release_id not in (select release_errors.release_id from release_errors)
    window same_release as (partition by releases.release_id)
    order by releases.release_id asc, sources.recency asc, pairs.omission desc

),

audited as (

    select
        releases.*,
        bindings.positions,
        coalesce(
            release_errors.fault_kind, case when selections.fault is not null then 'selection' end
        ) as fault_kind,
        nullif(concat_ws('; ', release_errors.fault, selections.fault), '') as fault,
        -- A superseded selection does not fail the batch: a more complete release was ingested after it, or
        -- it has no other error and is not newer than that release.
        (
            selections.source_landed_at > releases.landed_at
            or release_errors.fault is null and selections.source_modified_at >= releases.modified_at
        ) is true as is_superseded
    from {{ ref('stg_cbs__releases') }} as releases
    inner join {{ ref('int_cbs__bindings') }} as bindings on releases.release_id = bindings.release_id
    left join release_errors on releases.release_id = release_errors.release_id
    left join selections on releases.release_id = selections.release_id

),

current_releases as (

    select distinct on (table_id) release_id
    from audited
    where
        fault is null
        {%- if is_incremental() %}
            -- A published release that a stricter audit rejects stays until there is a valid one.
            or fault_kind in ('completeness', 'selection') and release_id in (
                select stored.release_id from {{ this }} as stored
                where stored.is_current
            )
        {%- endif %}
    order by table_id asc, is_stand_in asc, fault is null desc, recency asc

)

select
    release_id,
    table_id,
    title,
    modified_at,
    landed_at,
    is_stand_in,
    positions,
    jsonb_path_query_first(dimensions, '$[*] ? (@.kind == "period").key') #>> '{}' as period_key,
    jsonb_path_query_array(dimensions, '$[*] ? (@.kind == "region").key') as region_keys,
    fault_kind,
    fault,
    not is_superseded and recency = min(recency) over (partition by table_id, is_superseded) as is_newest,
    release_id in (select current_releases.release_id from current_releases) as is_current,
    case
        when fault is null
            then lead(release_id) over (partition by table_id, is_stand_in, fault is null order by recency)
    end as previous_release_id
from audited
