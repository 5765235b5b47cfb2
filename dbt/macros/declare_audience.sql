{#
    Apply grants and row security to the relation just built: see docs/access.md. A user-defined model is
    private unless it sets `meta: {access: ...}`, because any of its columns could describe one household.
#}
{% macro declare_audience() -%}
    {%- set is_bundled = model.original_file_path.startswith('shipped/') -%}
    {%- set is_public = is_bundled and this.schema in var('analyst_schemas') -%}
    {%- set audience = (model.config.meta or {}).get('access', 'by_columns' if is_public else 'private') -%}
    select access.declare_audience(
        '{{ dbt.escape_single_quotes(this.include(database=false) | string) }}',
        '{{ dbt.escape_single_quotes(audience | string) }}'
    )
{%- endmacro %}
