{% set fuels = {'electricity': ref('int_meters__calm_electricity'), 'gas': ref('int_meters__calm_gas')} %}

-- Per fuel: the slots of each day that a window replaces, and what it puts there.
with {% for fuel, calm in fuels.items() %}
    {{ fuel }} as (
        select
            windows.meter_id,
            day.local_date,
            greatest({{ quarter_number('windows.write_from') }} - day.first_quarter, 0) + 1 as first_slot,
            least({{ quarter_number('windows.write_to') }} - 1, day.last_quarter) - day.first_quarter + 1 as last_slot,
            coalesce(calm.quarters_before, 0) as quarters_before,
            {% for name in registers(fuel) %}
                coalesce(calm.{{ name }}, judged.{{ name }}) as {{ name }},
            {% endfor %}
            coalesce(calm.quality, judged.quality) as quality
        from {{ ref('int_meters__outcomes') }} as windows
        cross join settlement.dutch_days(windows.write_from, windows.write_to) as day
        left join {{ calm }} as calm on windows.window_id = calm.window_id and day.local_date = calm.local_date
        left join {{ ref('int_meters__judged_days') }} as judged
            on windows.window_id = judged.window_id and day.local_date = judged.local_date
        where windows.fuel = '{{ fuel }}' and windows.outcome = 'settled'
    ),
{% endfor %}

moved as (
    select distinct
        day.meter_id,
        day.local_date
    from {{ source('settlement', 'due') }} as due
    inner join {{ source('settlement', 'meter_days') }} as day
        on
            due.meter_id = day.meter_id
            and day.local_date between {{ local_date('due.from_at') }} and {{ local_date('due.to_at') }}
    where due.fuel is null
),

spliced as (
    select
        meter_id,
        local_date,
        calendar.starts_at,
        calendar.quarter_hours,
        coalesce(period.municipality_code, 'unknown') as municipality_code,
        stored.municipality_code as previous_municipality_code,
        least(electricity.first_slot, gas.first_slot) as first_slot,
        greatest(electricity.last_slot, gas.last_slot) as last_slot,
    {% for fuel in fuels %}
        {% for name in registers(fuel) %}
            {{ splice('stored.' ~ name, fuel ~ '.' ~ name, fuel, 'bigint', 'calendar.quarter_hours') }}
                as {{ name }},
        {% endfor %}
        {{ splice('stored.' ~ fuel ~ '_quality', fuel ~ '.quality', fuel, 'smallint', 'calendar.quarter_hours') }}
            as {{ fuel }}_quality{{ ',' if not loop.last }}
    {% endfor %}
    from electricity
    full join gas using (meter_id, local_date)
    full join moved using (meter_id, local_date)
    cross join
        lateral (
            select
                {{ day_start('local_date') }} as starts_at,
                {{ quarter_number(day_start('local_date + 1')) }} - {{ quarter_number(day_start('local_date')) }}
                    as quarter_hours,
                meter_id as wanted_meter_id,
                local_date as wanted_date
            from (values (true)) as once
            offset 0  -- noqa: AM09
        ) as calendar
    left join lateral (
        select
            quarters.municipality_code,
            {{ quarter_arrays() | join(', ') }}
        from {{ source('settlement', 'meter_quarters') }} as quarters
        where quarters.meter_id = calendar.wanted_meter_id and quarters.local_date = calendar.wanted_date
        limit 1  -- noqa: AM09
    ) as stored on true
    left join lateral (
        select periods.municipality_code
        from {{ source('settlement', 'register_periods') }} as periods
        where periods.meter_id = calendar.wanted_meter_id and periods.valid_from <= calendar.wanted_date
        order by periods.valid_from desc
        limit 1
    ) as period on true
    offset 0  -- noqa: AM09
)

select
    *,
    -- An empty day is here only to remove the one that was published.
    electricity_quality is null and gas_quality is null as is_empty
from spliced
where electricity_quality is not null or gas_quality is not null or previous_municipality_code is not null
