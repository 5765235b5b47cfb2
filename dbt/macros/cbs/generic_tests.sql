{# The marts skip an invalid release regardless. This test makes the dbt run fail. #}
{% test newest_release_is_valid(model, kinds) %}
    {{ config(tags=['release_audit']) }}
    select table_id, modified_at, fault from {{ model }}
    where is_newest and fault_kind in ('{{ kinds | join("', '") }}')
{% endtest %}

{% test not_empty_when_loaded(model, table_id) %}
    select table_id
    from {{ ref('int_cbs__releases') }}
    where table_id = '{{ table_id }}' and is_current and not exists (select from {{ model }})
{% endtest %}

{# From 1990 on, the annual sum of `value_column` is within `tolerance_pj` of CBS's total of all carriers. #}
{% test sums_to_balance_total(model, value_column, balance_item, tolerance_pj) %}
    select totals.year, totals.value_pj, sums.sum_pj
    from {{ ref('fct_energy_balance') }} as totals
    left join (select year, sum({{ value_column }}) as sum_pj from {{ model }} group by year) as sums
        using (year)
    where totals.year >= 1990 and totals.carrier_code = 'T001027'
        and totals.balance_item = '{{ balance_item }}'
        and abs(totals.value_pj - coalesce(sums.sum_pj, 0)) > {{ tolerance_pj }}
{% endtest %}

{# A snapshot has exactly one current version of each `key` in `dimension`, and none of other keys. #}
{% test one_current_version(model, key, dimension) %}
    select {{ key }}
    from (
        select {{ key }}, 1 as sign from {{ model }} where dbt_valid_to is null
        union all
        select {{ key }}, -1 from {{ dimension }}
    ) as signed_keys
    group by {{ key }}
    having sum(sign) != 0
{% endtest %}
