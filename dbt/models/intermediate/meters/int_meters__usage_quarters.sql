with pieces as (
    select
        *,
        generate_series(
            greatest(first_quarter, from_us / {{ quarter_us() }}), least(last_quarter, (to_us - 1) / {{ quarter_us() }})
        ) as quarter
    from {{ ref('int_meters__usage') }}
    where is_possible
),

-- In each quarter, a span gives way to any later one that it overlaps. Spans side by side add up.
latest as (
    select
        *,
        range_agg(int8range(from_us, to_us)) over (
            partition by window_id, quarter, register, is_edit order by load_id desc, load_position desc
            rows between unbounded preceding and 1 preceding
        ) && int8range(from_us, to_us) as is_replaced
    from pieces
)

select
    window_id,
    quarter::integer as quarter,
    register,
    is_edit,
{% for tariff in ['t1', 't2'] %}
    {{ quarter_use('from_us', 'to_us', '0', tariff) }} as {{ tariff }}{{ ',' if not loop.last }}
{% endfor %}
from latest
where is_replaced is not true
