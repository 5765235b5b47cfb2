select
    release_id,
    dimension_key,
    code,
    {{ trim_cbs_text('title') }} as title,
    array(select jsonb_array_elements_text(group_path)) as group_path,
    status
from {{ source('cbs', 'codes') }}
