with ranked as (
    select
        *,
        row_number() over (
            partition by table_id order by modified_at desc, abs(change) desc, period_code desc
        ) as change_rank,
        max(modified_at) over (partition by table_id) as latest_at
    from marts.mart_cbs_revisions
    where change_type = 'revised'
)

select
    ranked.table_id as "Table",
    replace(ranked.period_code, 'JJ00', '') as "Period",
    ranked.measure_title as "Measure",
    (
        select string_agg(coalesce(carrier.carrier_name, region.region_name, codes.value), ', ')
        from jsonb_each_text(ranked.dimensions) as codes
        left join marts.dim_energy_carrier as carrier on codes.value = carrier.carrier_code
        left join marts.dim_region as region on codes.value = region.region_code
    ) as "Of",
    ranked.previous_value as "Was",
    ranked.value as "Is",
    ranked.unit as "Unit",
    round(ranked.change_pct, 1) as "Change (%)"
from ranked
where ranked.change_rank <= 5 and ranked.modified_at = ranked.latest_at
order by ranked.table_id, ranked.change_rank
limit 1000
