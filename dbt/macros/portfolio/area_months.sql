{#
    Incremental models per municipality and month recompute only the months that a batch has changed. Each
    row stores the `version` of its month, which changes whenever one of its days does.
#}
{% macro select_area_months() -%}
    select
        municipality_code,
        date_trunc('month', local_date::timestamp)::date as month_date,
        sum(extract(epoch from changed_at)) as version
    from {{ source('settlement', 'area_days') }}
    group by municipality_code, month_date
{%- endmacro %}

{# Select the months for which this model has no rows of the current version. #}
{% macro select_pending_area_months() -%}
    {{ select_area_months() }}
    {%- if is_incremental() %}
    except
    select municipality_code, month_date, version from {{ this }}
    {%- endif %}
{%- endmacro %}

{# Delete the rows of outdated versions. As a post-hook, it runs in the transaction that adds the new rows. #}
{% macro delete_outdated_months() -%}
    delete from {{ this }} as stored
    where not exists (
        select
        from ({{ select_area_months() }}) as months
        where
            months.municipality_code = stored.municipality_code
            and months.month_date = stored.month_date
            and months.version = stored.version
    )
{%- endmacro %}

{# An array of the month's dates. Unlike a range, it lets an index seek to a municipality within each date. #}
{% macro list_month_dates(month_date) -%}
    array(
        select {{ month_date }} + generate_series(
            0, ({{ month_date }} + interval '1 month')::date - {{ month_date }} - 1
        )
    )
{%- endmacro %}
