select
    day.meter_id,
    day.local_date,
    day.municipality_code,
    day.quarter_hours,
    day.is_empty,
    totals.*,
    {{ both_tariffs('import', 'totals.') }} as import_wh,
    {{ both_tariffs('export', 'totals.') }} as export_wh
from {{ ref('int_meters__days') }} as day
cross join lateral (
    select
        {% for name in registers() %}
            sum(quarter.{{ name }})::bigint as {{ name }},
        {% endfor %}
        count(quarter.electricity_quality) as electricity_quarters,
        count(quarter.gas_quality) as gas_quarters,
        count(*) filter (
            where {{ quality('estimated') }} in (quarter.electricity_quality, quarter.gas_quality)
        ) as estimated_quarters,
        max(quarter.electricity_quality) as electricity_quality,
        max(quarter.gas_quality) as gas_quality,
        min({{ both_tariffs('import', 'quarter.') }}) as lowest_import_wh,
        max({{ both_tariffs('import', 'quarter.') }}) as highest_import_wh,
        -- For the audit.
        count(*) as slots,
        count(*) filter (
            where
            least({{ 'quarter.' ~ registers() | join(', quarter.') }}) < 0
            {% for fuel in ['electricity', 'gas'] %}
                or (quarter.{{ fuel }}_quality is null)
                != (coalesce({{ 'quarter.' ~ registers(fuel) | join(', quarter.') }}) is null)
            {% endfor %}
        ) as unsound_quarters
    from {{ unnest_quarters('day') }} as quarter
) as totals
