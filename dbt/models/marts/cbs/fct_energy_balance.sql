{{ config(
    incremental_strategy='merge',
    unique_key=['year', 'carrier_code', 'balance_item'],
    indexes=[{'columns': ['balance_item', 'carrier_code']}],
    post_hook='delete from {{ this }} where value_pj is null',
) }}

with items as materialized (

    select
        measures.release_id,
        measures.position,
        measures.measure_name,
        sectors.sector_code
    from {{ ref('int_cbs__measures') }} as measures
    inner join {{ ref('int_cbs__releases') }} as releases on measures.release_id = releases.release_id
    left join {{ ref('dim_sector') }} as sectors on measures.measure_name = sectors.sector_code
    where releases.table_id = '83140ENG' and releases.is_current

),

cells as (

    select
        left(balance.period_code, 4)::integer as year,
        balance.period_code,
        balance.dimensions ->> 'EnergyCommodities' as carrier_code,
        items.measure_name as balance_item,
        items.sector_code,
        balance.numbers[items.position] as value_pj
    from {{ ref('stg_cbs__rows') }} as balance
    inner join items on balance.release_id = items.release_id
    where balance.numbers[items.position] is not null and balance.period_code ~ '^[12][0-9]{3}JJ00$'

)

{% if is_incremental() %}
    -- Only changed cells are merged. A withdrawn cell is merged as null, and the post-hook deletes it.
    select
        coalesce(cells.year, stored.year) as year,
        coalesce(cells.period_code, stored.period_code) as period_code,
        coalesce(cells.carrier_code, stored.carrier_code) as carrier_code,
        coalesce(cells.balance_item, stored.balance_item) as balance_item,
        cells.sector_code,
        cells.value_pj
    from cells
    full join {{ this }} as stored
        on
            cells.year = stored.year
            and cells.carrier_code = stored.carrier_code
            and cells.balance_item = stored.balance_item
    where (cells.value_pj, cells.sector_code) is distinct from (stored.value_pj, stored.sector_code)
{% else %}
    select * from cells
{% endif %}
