with codes as materialized (

    select distinct cbs_rows.period_code
    from {{ ref('stg_cbs__rows') }} as cbs_rows
    inner join {{ ref('int_cbs__releases') }} as releases on cbs_rows.release_id = releases.release_id
    where releases.is_current and cbs_rows.period_code is not null

),

grains as (

    select
        period_code,
        {{ parse_period_grain('period_code') }} as grain
    from codes

),

starts as (

    select
        *,
        {{ parse_period_start('period_code', 'grain') }} as start_date
    from grains

)

select
    period_code,
    grain,
    {{ parse_period_year('period_code') }} as year,
    start_date,
    (start_date + {{ get_period_length('grain') }})::date - 1 as end_date
from starts
