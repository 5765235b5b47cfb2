-- depends_on: {{ ref('int_meters__published') }}
{{ select_area_totals('municipality', 'month') }}
