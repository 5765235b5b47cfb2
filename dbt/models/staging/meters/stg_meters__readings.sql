{% for table in ['meter_readings', 'reloaded_meter_readings'] %}
    select
        load_id,
        {{ 'week_at' if loop.first else "date_trunc('week', read_at, 'UTC') as week_at" }},
        meter_id,
        read_at,
        import_t1_wh,
        import_t2_wh,
        export_t1_wh,
        export_t2_wh,
        serial,
        gas_dm3,
        coalesce(gas_read_at, read_at) as gas_read_at,
        gas_serial,
        clock_fault is true as has_clock_fault
    from {{ source('raw', table) }}
    {% if not loop.last %}union all{% endif %}
{% endfor %}
