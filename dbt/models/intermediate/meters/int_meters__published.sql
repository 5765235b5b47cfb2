{{ config(materialized='transaction') }}

{% set days = ref('int_meters__days') %}
{% set totals = ref('int_meters__day_totals') %}
{% set outcomes = ref('int_meters__outcomes') %}

-- `dbt run` skips tests, so the audit is repeated here.
do $$ begin
    if exists ({{ unsound_days() }}) then
        raise 'The audit of the new days failed: `dbt test --select settled_days_are_sound` shows them';
    end if;
end $$;

{{ record_changes(days, totals) }}

{% for table in ['meter_quarters', 'meter_days'] %}
    delete from {{ source('settlement', table) }} as stored using {{ totals }} as day
    where stored.meter_id = day.meter_id and stored.local_date = day.local_date;
{% endfor %}

insert into {{ source('settlement', 'meter_quarters') }}
select
    starts_at,
    local_date,
    meter_id,
    municipality_code,
    {{ quarter_arrays() | join(', ') }}
from {{ days }}
where not is_empty;

insert into {{ source('settlement', 'meter_days') }}
select
    import_wh,
    export_wh,
    gas_dm3,
    {{ registers('electricity') | join(', ') }},
    case
        when
            lowest_import_wh = highest_import_wh and electricity_quarters = quarter_hours
            and electricity_quality = {{ quality('measured') }}
            then lowest_import_wh
    end as flat_import_wh,
    local_date,
    quarter_hours,
    electricity_quarters,
    gas_quarters,
    estimated_quarters,
    electricity_quality,
    gas_quality,
    meter_id,
    municipality_code
from {{ totals }}
where not is_empty
order by local_date, meter_id;

{{ replace_findings(outcomes) }}

select settlement.add_to_areas('{{ ref("int_meters__area_shares") }}');

{{ update_queue(outcomes) }}

update {{ source('settlement', 'batches') }} set
    rounds = rounds + 1,
    meter_days = meter_days + (select count(*) from {{ totals }})
where batch_id = {{ current_batch() }};

{{ finish_batch_if_done() }}

{{ empty_work_tables() }}
