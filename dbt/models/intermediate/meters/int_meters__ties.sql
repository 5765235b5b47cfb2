-- A run of zeros or disputes has one tie per quarter-hour, so that each is replaced with its quarter.
select
    window_id,
    register,
    min(read_at) as caused_at,
    min(from_at) as from_at,
    max(to_at) as to_at
from (
    select
        window_id,
        register,
        read_at,
        tie_from as from_at,
        tie_to as to_at
    from {{ ref('int_meters__verdicts') }}
    where tie_from is not null
    {% for suspects in [ref('int_meters__first_suspects'), ref('int_meters__second_suspects')] %}
        union all
        select
            window_id,
            register,
            read_at,
            from_at,
            to_at
        from {{ suspects }}
    {% endfor %}
) as ties
group by window_id, register, {{ quarter_start('read_at') }}
