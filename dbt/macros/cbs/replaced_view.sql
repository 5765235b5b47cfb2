{# A view that is replaced in place. dbt's `view` drops the previous one, and the views that read it. #}
{% materialization replaced_view, adapter='postgres' %}
    {% set relation = this.incorporate(type='view') %}
    {% call statement('main') %}
        {{ get_assert_columns_equivalent(sql) }}
        create or replace view {{ relation }} as {{ sql }}
    {% endcall %}
    {{ run_hooks(post_hooks) }}
    {{ adapter.commit() }}
    {{ return({'relations': [relation]}) }}
{% endmaterialization %}
