{% macro current_batch() -%}
    (select max(batch_id) from {{ source('settlement', 'batches') }})
{%- endmacro %}


{# Rule 6: note each day that differs before the cut. What lies after it has not been served as settled yet. #}
{% macro record_changes(days, totals) %}
    insert into {{ source('settlement', 'changes') }}
    select
        {{ current_batch() }}, now(), meter_id, local_date, before.municipality_code, day.municipality_code,
        before.import_wh, after.import_wh, before.export_wh, after.export_wh, before.gas_dm3, after.gas_dm3
    from {{ days }} as day
    inner join {{ totals }} as after using (meter_id, local_date)
    left join {{ source('settlement', 'meter_days') }} as before using (meter_id, local_date)
    cross join {{ source('raw', 'settlement_cut') }} as cut
    where case when day.starts_at < cut.cut_at then
        day.municipality_code is distinct from before.municipality_code or (
            select
                {% for name in registers() %}
                (coalesce(stored.{{ name }}, blank))[:slots] != (coalesce(day.{{ name }}, blank))[:slots]
                {{ 'or' if not loop.last }}
                {% endfor %}
            from {{ source('settlement', 'meter_quarters') }} as stored, lateral (
                select
                    {{ quarter_number('cut.cut_at') }} - {{ quarter_number('day.starts_at') }} as slots,
                    {{ nulls('bigint', 'day.quarter_hours') }} as blank
            ) as served
            where stored.meter_id = day.meter_id and stored.local_date = day.local_date
        )
    end;
{% endmacro %}


{# A finding or tie belongs to the window in whose write range its reading lies. #}
{% macro replace_findings(outcomes) %}
    {% for table, instant in [('findings', 'read_at'), ('ties', 'caused_at')] %}
    delete from {{ source('settlement', table) }} as stored using {{ outcomes }} as windows
    where stored.meter_id = windows.meter_id and stored.fuel = windows.fuel and {{ _is_written('stored.' ~ instant) }};
    {% endfor %}

    insert into {{ source('settlement', 'findings') }}
    select windows.meter_id, windows.fuel, {{ register_name('register') }}, read_at, value, finding, reason
    from (
        select window_id, register, read_at, value, 'rejected' as finding, reason
        from {{ ref('int_meters__verdicts') }}
        where reason is not null
        union all
        select
            window_id, register, read_at, to_value,
            case when oddity = 'large' then 'large' else 'uncounted' end,
            case when oddity = 'large' then 'over_ceiling' else oddity end
        from {{ ref('int_meters__steps') }}
        where oddity is not null
        union all
        select window_id, register, starts_at, greatest(t1, t2), 'rejected', 'impossible_use'
        from {{ ref('int_meters__usage') }}
        where not is_possible
    ) as found
    inner join {{ outcomes }} as windows using (window_id)
    where {{ _is_written('read_at') }};

    insert into {{ source('settlement', 'ties') }}
    select windows.meter_id, windows.fuel, tie.register, tie.caused_at, tie.from_at, tie.to_at
    from {{ ref('int_meters__ties') }} as tie
    inner join {{ outcomes }} as windows using (window_id)
    where {{ _is_written('tie.caused_at') }};
{% endmacro %}


{% macro _is_written(instant) -%}
    windows.outcome = 'settled' and {{ instant }} >= windows.write_from and {{ instant }} < windows.write_to
{%- endmacro %}


{# Settled spans leave the queue. The others come back wider, or wait for the archive. #}
{% macro update_queue(outcomes) %}
    {% set due = source('settlement', 'due') %}
    {% set is_in_window %}
        due.meter_id = windows.meter_id and due.fuel = windows.fuel
        and due.from_at between windows.due_from and windows.due_to
    {% endset %}

    delete from {{ due }} where fuel is null;
    delete from {{ due }} as due using {{ outcomes }} as windows
    where {{ is_in_window }} and windows.outcome != 'archived';
    update {{ due }} as due set archived = windows.archived from {{ outcomes }} as windows
    where {{ is_in_window }} and windows.outcome = 'archived';

    insert into {{ due }} (meter_id, fuel, from_at, to_at, attempt)
    select
        meter_id, fuel, least(min(due_from), min(tie.from_at)), greatest(max(due_to), max(tie.to_at)), attempt + 1
    from {{ outcomes }}
    left join {{ ref('int_meters__ties') }} as tie using (window_id)
    where outcome = 'too_narrow'
    group by window_id, meter_id, fuel, attempt;
{% endmacro %}


{# With nothing left in the queue, the loads are settled and the cut can move. #}
{% macro finish_batch_if_done() %}
    do $$
    declare
        batch record;
        old_cut timestamptz := (select cut_at from {{ source('raw', 'settlement_cut') }});
        new_cut timestamptz;
    begin
        if exists (select from {{ source('settlement', 'due') }}) then
            return;
        end if;
        with claimed as (delete from {{ source('settlement', 'claimed_loads') }} returning load_id)
        delete from {{ source('raw', 'pending_loads') }} where load_id in (select load_id from claimed);

        update {{ source('settlement', 'batches') }} set finished_at = clock_timestamp()
        where batch_id = {{ current_batch() }}
        returning * into batch;
        new_cut := {{ quarter_start("batch.started_at - interval '1 hour' * " ~ threshold('cut_delay_hours')) }};
        if batch.is_backfill or new_cut <= old_cut then
            return;
        end if;
        update {{ source('raw', 'settlement_cut') }} set cut_at = new_cut, moved_at = clock_timestamp();

        -- At first, the live layer only has the last days of a longer history.
        old_cut := greatest(old_cut, coalesce(
            (select min(starts_at) from {{ source('live', 'area_quarter_hour') }}), new_cut
        ));
        insert into {{ source('settlement', 'live_comparisons') }}
        select
            batch.batch_id, {{ local_date('starts_at') }}, municipality_code, count(*),
            count(*) filter (
                where (live.import_wh, live.export_wh, live.gas_dm3)
                is distinct from (settled.import_wh, settled.export_wh, settled.gas_dm3)
            )
            {% for name in ['import_wh', 'export_wh', 'gas_dm3'] %}
            , sum(live.{{ name }}), sum(settled.{{ name }})
            {% endfor %}
        from (
            select * from {{ source('live', 'area_quarter_hour') }}
            where starts_at >= old_cut and starts_at < new_cut
        ) as live
        full join (
            select * from {{ source('settlement', 'area_quarters') }}
            where starts_at >= old_cut and starts_at < new_cut
        ) as settled using (starts_at, municipality_code)
        group by 2, 3;
    end $$;
{% endmacro %}
