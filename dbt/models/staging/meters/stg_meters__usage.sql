{% for table in ['meter_usage', 'reloaded_meter_usage'] %}
    select
        load_id,
        load_position,
        received_at,
        meter_id,
        starts_at,
        ends_at,
        import_t1_wh,
        import_t2_wh,
        export_t1_wh,
        export_t2_wh,
        gas_dm3,
        edited_by,
        reason
    from {{ source('raw', table) }}
    {% if not loop.last %}union all{% endif %}
{% endfor %}
