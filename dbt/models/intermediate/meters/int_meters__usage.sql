with spans as (
    select
        usage.*,
        {{ microseconds('usage.starts_at') }} as from_us,
        {{ microseconds('usage.ends_at') }} as to_us,
        usage.edited_by is not null as is_edit,
        windows.window_id,
        windows.fuel,
        {{ quarter_number('windows.write_from') }} as first_quarter,
        {{ quarter_number('windows.write_to') }} - 1 as last_quarter
    from {{ ref('int_meters__troubled') }} as windows
    inner join {{ ref('stg_meters__usage') }} as usage
        on
            windows.meter_id = usage.meter_id
            and windows.write_from < usage.ends_at and windows.write_to > usage.starts_at
    where {{ is_claimed() }}
),

-- A flow is import, export or gas. Its tariffs are replaced together, or they would count twice.
flows as (
    select
        spans.*,
        flow.*,
        {{ is_possible('greatest(flow.t1, flow.t2)', 'spans.to_us - spans.from_us') }} as is_possible
    from spans
    cross join
        lateral (
            values
                (1, spans.import_t1_wh, spans.import_t2_wh),
                (3, spans.export_t1_wh, spans.export_t2_wh),
                (5, spans.gas_dm3, null)
        ) as flow (register, t1, t2)
    where spans.fuel = {{ fuel_of('flow.register') }} and coalesce(flow.t1, flow.t2) is not null
)

select distinct on (window_id, from_us, to_us, register, is_edit, is_possible)
    window_id,
    starts_at,
    from_us,
    to_us,
    first_quarter,
    last_quarter,
    load_id,
    load_position,
    is_edit,
    is_possible,
    register,
    t1,
    t2
from flows
order by
    window_id asc, from_us asc, to_us asc, register asc, is_edit asc, is_possible asc,
    load_id desc, load_position desc
