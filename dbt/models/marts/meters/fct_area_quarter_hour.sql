-- depends_on: {{ ref('int_meters__published') }}
select
    municipality_code,
    starts_at,
    import_wh,
    export_wh,
    gas_dm3,
    meters,
    import_meters,
    export_meters,
    electricity_meters,
    gas_meters
from {{ source('settlement', 'area_quarters') }}
