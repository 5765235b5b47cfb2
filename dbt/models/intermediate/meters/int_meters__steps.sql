with pairs as (
    select
        window_id,
        register,
        series_id,
        read_at,
        ceiling_per_hour,
        read_us as to_us,
        value as to_value,
        lag(read_us) over in_order as from_us,
        lag(value) over in_order as from_value,
        series_id != lag(series_id) over in_order as is_new_serial
    from {{ ref('int_meters__verdicts') }}
    where reason is null
    window in_order as (partition by window_id, register order by series_id, read_us)
),

steps as (
    select
        *,
        to_value - from_value as rise,
        case when not is_new_serial then to_us - from_us end as elapsed_us,
        lag(to_value - from_value) over in_order as rise_before,
        lead(to_value - from_value) over in_order as rise_after,
        lag(case when not is_new_serial then to_us - from_us end) over in_order as elapsed_before_us,
        lead(case when not is_new_serial then to_us - from_us end) over in_order as elapsed_after_us
    from pairs
    window in_order as (partition by window_id, register order by series_id, to_us)
)

select
    window_id,
    register,
    read_at,
    from_us,
    to_us,
    from_value,
    to_value,
    -- Null for a step that simply fits. Of the others, only `large` counts.
    case
        when is_new_serial then 'new_serial'
        when rise < 0 then 'fall'
        when elapsed_us > {{ max_gap_us() }} then 'gap'
        when {{ fits('rise', 'elapsed_us', 'ceiling_per_hour', interval_us('register')) }} then null
        when not {{ is_possible('rise', 'elapsed_us') }} then 'jump'
        {% for side in ['before', 'after'] %}
            when
                rise::numeric * elapsed_{{ side }}_us
                <= rise_{{ side }}::numeric * {{ threshold('large_meter_factor') }} * elapsed_us
                then 'large'
        {% endfor %}
        else 'jump'
    end as oddity
from steps
where from_us is not null
