-- Only the slots that were replaced leave and enter the area totals, unless the whole day has moved.
select
    day.meter_id,
    day.local_date,
    version.sign,
    version.municipality_code,
    day.starts_at + (slots.first_slot - 1) * interval '15 minutes' as starts_at,
{% for name in quarter_arrays() %}
    version.{{ name }}[slots.first_slot:slots.last_slot] as {{ name }}{{ ',' if not loop.last }}
{% endfor %}
from {{ ref('int_meters__days') }} as day
cross join
    lateral (
        select
            case when day.municipality_code = day.previous_municipality_code then day.first_slot else 1 end
                as first_slot,
            case when day.municipality_code = day.previous_municipality_code then day.last_slot else 100 end
                as last_slot
    ) as slots
cross join lateral (
    select
        1 as sign,
        day.municipality_code,
        {{ 'day.' ~ quarter_arrays() | join(', day.') }}
    union all
    select
        -1 as sign,
        stored.municipality_code,
        {{ 'stored.' ~ quarter_arrays() | join(', stored.') }}
    from {{ source('settlement', 'meter_quarters') }} as stored
    where
        day.previous_municipality_code is not null
        and stored.meter_id = day.meter_id and stored.local_date = day.local_date
) as version
