with normalized as (

    select
        *,
        regexp_replace(lower(dwelling_type), '[^a-z0-9]|house|woning', '', 'g') as type_key
    from {{ source('settlement', 'register_periods') }}
    -- A larger connection is not a household.
    where capacity_kw is null or capacity_kw <= {{ threshold('default_capacity_kw') }}

)

select
    meter_id,
    municipality_code,
    valid_from,
    valid_to,
    has_solar,
    case
        when dwelling_type is null then 'all'
        when type_key in ('apartment', 'appartement', 'flat', 'zw25810') then 'apartment'
        when type_key in ('terraced', 'tussen', 'rijtjeshuis', 'zw25805') then 'terraced'
        when type_key in ('corner', 'hoek', 'zw25806') then 'corner'
        when type_key in ('semidetached', '2onder1kap', 'tweeondereenkap', 'tweeondernkap', 'zw10300')
            then 'semi_detached'
        when type_key in ('detached', 'vrijstaand', 'vrijstaande', 'zw10320') then 'detached'
        else 'other'
    end as dwelling_type
from normalized
