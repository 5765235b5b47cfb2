{# Select one row per date from `first_date` to `last_date` inclusive, as calendar_date. #}
{% macro select_date_range(first_date, last_date) -%}
    select date '{{ first_date }}' + day_number as calendar_date
    from generate_series(0, date '{{ last_date }}' - date '{{ first_date }}') as day_number
{%- endmacro %}

{#
    Compute the Sunday after the paschal full moon of `year`, from 1900 to 2099. The moon's date repeats
    every 19 years, and the two latest dates of that cycle are moved one day earlier.
#}
{% macro compute_easter_sunday(year) -%}
    (
        select full_moon + 7 - extract(dow from full_moon)::integer
        from (select (19 * ({{ year }} % 19) + 24) % 30 as days) as cycle,
            lateral (select make_date({{ year }}, 3, 21) + days - (days >= 28)::integer as full_moon) as moon
    )
{%- endmacro %}
