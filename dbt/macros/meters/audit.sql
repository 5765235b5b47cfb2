{# The meter-days of this round that must not be published. #}
{% macro unsound_days() %}
    select meter_id, local_date
    from {{ ref('int_meters__day_totals') }}
    where unsound_quarters > 0 or not is_empty and slots != quarter_hours
    union all
    select meter_id, local_date
    from {{ ref('int_meters__day_totals') }}
    group by meter_id, local_date
    having count(*) > 1
{% endmacro %}
