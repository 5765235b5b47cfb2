{{ config(materialized='ephemeral') }}

-- For each table that a mart reads: its dimensions besides the period, and a required measure.
with shapes (table_id, dimension_keys, period_pattern, codes, measure_name) as (

    values
        (
            '83140ENG', array['EnergyCommodities'], 'JJ00',
            '$.EnergyCommodities == "T001027"', 'final_energy_use'
        ),
        ('84575ENG', array[]::text[], 'MM', null, 'coal'),
        ('86103ENG', array[]::text[], 'MM', null, 'consumption_mln_m3'),
        (
            '81528ENG', array['HousingCharacteristics', 'Regions'], 'JJ00',
            '$.HousingCharacteristics == "T001100" && $.Regions like_regex "^(NL01|PV|GM)"', 'electricity_kwh'
        ),
        (
            '85005NED', array['RegioS', 'SectorEnVermogensklasse'], 'JJ00',
            '$.SectorEnVermogensklasse == "E007161" && $.RegioS like_regex "^(NL01|PV|GM)"', 'capacity_kwp'
        ),
        ('85592ENG', array['VAT'], 'MM', '$.VAT == "A048944"', 'electricity_delivery'),
        ('83765NED', array['WijkenEnBuurten'], '^$', '$.WijkenEnBuurten starts with "BU"', 'inhabitants'),
        ('86059NED', array['RegioS'], '^$', null, null)

),

releases as (

    select
        bindings.*,
        shapes.dimension_keys,
        shapes.period_pattern,
        shapes.codes,
        shapes.measure_name,
        array(
            select dimension ->> 'key'
            from jsonb_array_elements(releases.dimensions) as dimension
            where dimension ->> 'kind' != 'period'
        ) as actual_keys
    from {{ ref('int_cbs__bindings') }} as bindings
    inner join {{ ref('stg_cbs__releases') }} as releases on bindings.release_id = releases.release_id
    inner join shapes on bindings.table_id = shapes.table_id

),

required_stems as (

    select
        table_id,
        stem,
        max(occurrence) as expected_count
    from {{ ref('cbs_columns') }}
    where is_needed
    group by table_id, stem

),

actual_stems as (

    select
        releases.release_id,
        releases.table_id,
        required_stems.stem,
        required_stems.expected_count,
        count(measures.position) as actual_count,
        string_agg(measures.measure_key, ', ' order by measures.position) as measure_keys,
        bool_or(measures.is_text) as is_text,
        min(measures.unit) filter (where measures.unit !~* '^(PJ|petajoule)') as other_unit
    from releases
    inner join required_stems on releases.table_id = required_stems.table_id
    left join {{ ref('int_cbs__measures') }} as measures
        on releases.release_id = measures.release_id and required_stems.stem = measures.stem
    group by releases.release_id, releases.table_id, required_stems.stem, required_stems.expected_count

)

select
    release_id,
    case
        when actual_count = 0 then format('it lacks the column %s', stem)
        -- In the energy balance the identities detect whether an extra column shifts the order.
        when actual_count < expected_count or (actual_count > expected_count and table_id != '83140ENG')
            then format(
                'it has %s columns named %s (%s) instead of %s',
                actual_count, stem, measure_keys, expected_count
            )
        when is_text then format('%s holds text instead of figures', measure_keys)
        when table_id = '83140ENG' and other_unit is not null
            then format('%s is in %s instead of PJ', measure_keys, other_unit)
    end as fault
from actual_stems

union all

select
    releases.release_id,
    case
        when
            not (
                releases.actual_keys @> releases.dimension_keys
                and releases.actual_keys <@ releases.dimension_keys
            )
            then format('its dimensions are %s instead of %s', releases.actual_keys, releases.dimension_keys)
        when
            releases.positions ? releases.measure_name and not exists (
                select from {{ source('cbs', 'rows') }} as cbs_rows
                where
                    cbs_rows.release_id = releases.release_id
                    and coalesce(cbs_rows.period_code, '') ~ releases.period_pattern
                    and coalesce(jsonb_path_match(cbs_rows.dimensions, releases.codes::jsonpath), true)
                    and cbs_rows.numbers[(releases.positions ->> releases.measure_name)::integer] is not null
            )
            then format(
                '%s has no figure in the rows that its mart reads%s',
                releases.measure_keys ->> releases.measure_name, ' (' || releases.codes || ')'
            )
        when
            releases.table_id = '86059NED' and not exists (
                select from {{ ref('stg_cbs__municipalities') }} as municipalities
                where
                    municipalities.release_id = releases.release_id
                    and municipalities.province_code is not null
            )
            then 'it lacks the Code column that holds the province'
    end as fault
from releases
