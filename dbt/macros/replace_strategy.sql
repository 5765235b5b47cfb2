{#
    The incremental strategy `replace`: replace all rows in one transaction. Unlike a table rebuild it blocks
    no reader, and preserves the table's dependent views, grants and indexes.
#}
{% macro get_incremental_replace_sql(arg_dict) %}
    delete from {{ arg_dict['target_relation'] }};
    {{ get_incremental_append_sql(arg_dict) }}
{% endmacro %}
