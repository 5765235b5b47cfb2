{{ config(materialized='ephemeral') }}

select
    release_id,
    table_id,
    jsonb_object_agg(measure_name, position) filter (where is_bound) as positions,
    jsonb_object_agg(measure_name, measure_key) filter (where is_bound) as measure_keys
from {{ ref('int_cbs__measures') }}
group by release_id, table_id
