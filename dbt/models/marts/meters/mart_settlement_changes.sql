-- depends_on: {{ ref('int_meters__published') }}
select
    batch_id,
    changed_at,
    meter_id,
    local_date,
    {% for name, change in [
        ('import_wh', 'import_change_wh'), ('export_wh', 'export_change_wh'), ('gas_dm3', 'gas_change_dm3')
    ] %}
        previous_{{ name }},
        {{ name }},
        coalesce({{ name }} - previous_{{ name }}, {{ name }}, -previous_{{ name }}) as {{ change }},
    {% endfor %}
    previous_municipality_code,
    municipality_code
from {{ source('settlement', 'changes') }}
