select
    release_id,
    position,
    measure_key,
    regexp_replace(measure_key, '_[0-9]+$', '') as stem,
    is_text,
    title as measure_title,
    unit,
    array(select jsonb_array_elements_text(topic_path)) as topic_path
from {{ source('cbs', 'measures') }}
