-- depends_on: {{ ref('int_meters__published') }}
with compared as (
    select
        municipality_code,
        local_date,
        {% for name in ['import_wh', 'export_wh', 'gas_dm3'] %}
            sum(live_{{ name }})::bigint as live_{{ name }},
            sum(settled_{{ name }})::bigint as settled_{{ name }},
        {% endfor %}
        sum(quarters) as quarters,
        sum(differing_quarters) as differing_quarters
    from {{ source('settlement', 'live_comparisons') }}
    group by municipality_code, local_date
)

select
    compared.*,
    {% for flow, unit in [('import', 'wh'), ('export', 'wh'), ('gas', 'dm3')] %}
        coalesce(compared.live_{{ flow }}_{{ unit }}, 0) - coalesce(compared.settled_{{ flow }}_{{ unit }}, 0)
            as {{ flow }}_difference_{{ unit }},
    {% endfor %}
    day.meters,
    day.faulty_meters,
    day.reported_or_edited_meters,
    day.estimated_meters,
    case
        when compared.differing_quarters > 0
            then coalesce(nullif(concat_ws(
                ', ',
                case when day.faulty_meters > 0 then 'faulty readings' end,
                case when day.reported_or_edited_meters > 0 then 'reported or edited use' end,
                case when day.estimated_meters > 0 then 'gaps' end
            ), ''), 'late readings or registrations')
    end as likely_cause
from compared
left join {{ source('settlement', 'area_days') }} as day
    on compared.municipality_code = day.municipality_code and compared.local_date = day.local_date
