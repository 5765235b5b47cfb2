{{ config(meta={'avoids': ['nestloop', 'mergejoin']}) }}

select *
from {{ ref('int_meters__windows') }} as windows
where
    windows.archived is null  -- noqa: RF03
    {% for calm in [ref('int_meters__calm_electricity'), ref('int_meters__calm_gas')] %}
        and not exists (
            select from {{ calm }} as calm
            where calm.window_id = windows.window_id
        )
    {% endfor %}
