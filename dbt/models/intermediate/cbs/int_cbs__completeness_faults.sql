{{ config(materialized='ephemeral') }}

with gaps as (

    select * from {{ ref('int_cbs__series_gaps') }}
    union
    select * from {{ ref('int_cbs__total_gaps') }}
    union
    select * from {{ ref('int_cbs__region_gaps') }}

),

labelled as (

    select
        gaps.release_id,
        gaps.period_code,
        case when gaps.measure_key is null then 'row' else 'cell' end as gap_kind,
        concat(
            gaps.measure_key || ' of ',
            concat_ws(
                ' in ',
                (select string_agg(codes.value, ' ') from jsonb_each_text(gaps.dimensions) as codes),
                gaps.period_code
            )
        ) as label
    from gaps

)

select
    release_id,
    format(
        'it lacks %s %s%s that the marts need (%s%s)',
        count(*), gap_kind, case when count(*) > 1 then 's' end,
        array_to_string((array_agg(label order by period_code desc, label asc))[:5], ', '),
        case when count(*) > 5 then ' and others' end
    ) as fault
from labelled
group by release_id, gap_kind
