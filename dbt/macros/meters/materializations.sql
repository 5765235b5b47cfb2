{# A table that holds one round's work. It is not logged, and publishing empties it. Under `meta`, `indexed`
   lists its indexes, and `avoids` the kinds of plan that are only ever chosen on a wrong estimate: the planner
   cannot tell how many rows a window has, and a nested loop over them would be quadratic. #}
{% materialization work, adapter='postgres' %}
    {% set relation = this.incorporate(type='table') %}
    {% call statement('main') %}
        {{ enter_round() }}
        {% for plan in config.get('meta', {}).get('avoids', []) %}
            set local enable_{{ plan }} = off;
        {% endfor %}
        drop table if exists {{ relation }} cascade;
        create unlogged table {{ relation }} as {{ sql }}
        ;
        {% for columns in config.get('meta', {}).get('indexed', []) %}
            create index on {{ relation }} ({{ columns }});
        {% endfor %}
        select raw.tune_arrays('{{ relation }}');
        {# A small sample is enough for the planner. #}
        set local default_statistics_target = 10;
        analyze {{ relation }};
    {% endcall %}
    {{ adapter.commit() }}
    {{ return({'relations': [relation]}) }}
{% endmaterialization %}


{# Statements that change the tables of schema `settlement`, all in one transaction. #}
{% materialization transaction, adapter='postgres' %}
    {% call statement('main') %}
        {{ enter_round() }}
        {{ sql }}
    {% endcall %}
    {{ adapter.commit() }}
    {{ return({'relations': []}) }}
{% endmaterialization %}


{# A view that is replaced in place, and only if it changed: no reader waits, and nothing is dropped. It reads
   with the rights of its user, so the row policies of its tables hold. #}
{% materialization lasting_view, adapter='postgres' %}
    {% set relation = this.incorporate(type='view') %}
    {% call statement('main') %}
        create temporary view draft as {{ sql }}
        ;
        do $$ begin
            if pg_get_viewdef('draft'::regclass) is distinct from pg_get_viewdef(to_regclass('{{ relation }}'))
            then
                execute 'create or replace view {{ relation }} with (security_invoker) as '
                    || pg_get_viewdef('draft'::regclass);
            end if;
        end $$;
        drop view draft;
    {% endcall %}
    {{ run_hooks(post_hooks) }}
    {{ adapter.commit() }}
    {{ return({'relations': [relation]}) }}
{% endmaterialization %}


{# The models of a round share their tables with every other dbt invocation. So each one checks that this
   invocation built its parents, and that no other round has begun since. #}
{% macro enter_round() %}
    {% if flags.EMPTY or invocation_args_dict.get('sample') %}
        {{ exceptions.raise_compiler_error('Settlement needs all rows: add --exclude tag:settlement.') }}
    {% endif %}
    {% set parents = model.depends_on.nodes | select('in', round_models()) | list %}
    do $$ begin
        {% if not parents %}
            {% if not var('holds_batch_lock', false) %}
                if not pg_try_advisory_xact_lock({{ var('advisory_lock_keys').BATCH }}) then
                    raise 'A batch or maintenance is under way: try again when it has finished';
                end if;
            {% endif %}
            perform pg_advisory_xact_lock({{ var('advisory_lock_keys').ROUND }});
            delete from settlement.round_steps;
        {% else %}
            perform pg_advisory_xact_lock_shared({{ var('advisory_lock_keys').ROUND }});
            if {{ parents | length }} > (
                select count(*) from settlement.round_steps
                where invocation_id = '{{ invocation_id }}' and model in ('{{ parents | join("', '") }}')
            ) then
                raise 'Settlement runs whole and one at a time: use `stroomlijn batch`, or select tag:meters';
            end if;
        {% endif %}
        insert into settlement.round_steps values ('{{ invocation_id }}', '{{ model.unique_id }}');
    end $$;
    set local timezone = 'UTC';
    set local jit = off;
    set local work_mem = '128MB';
    select set_config(name, 'lz4', true) from pg_settings
    where name = 'default_toast_compression' and 'lz4' = any(enumvals);
{% endmacro %}


{% macro round_models(materializations=['work', 'transaction']) %}
    {{ return(
        graph.nodes.values() | selectattr('config.materialized', 'in', materializations)
        | map(attribute='unique_id') | list
    ) }}
{% endmacro %}


{% macro empty_work_tables() %}
    {% if execute %}
        truncate {% for id in round_models(['work']) %}
            {{ graph.nodes[id].relation_name }}{{ ',' if not loop.last }}
        {% endfor %};
    {% endif %}
{% endmacro %}
