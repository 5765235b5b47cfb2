{{ config(materialized='ephemeral') }}

{#- The identities of CBS's energy balance, each a total and its terms. -#}
{%- set identities = [
    ('total_supply', ['+production', '+imports', '-exports', '-bunkers', '+stock_change']),
    ('total_consumption', ['+total_supply', '-statistical_difference']),
    ('total_consumption', ['+net_transformation', '+own_use', '+distribution_losses', '+final_consumption']),
    ('final_consumption', ['+final_energy_use', '+non_energy_use']),
    ('final_energy_use', ['+industry', '+transport', '+other_sectors']),
    ('transport', ['+aviation', '+road', '+rail', '+pipelines', '+shipping', '+other_transport']),
    ('other_sectors', ['+services', '+households', '+agriculture', '+fishing', '+other']),
] %}

with terms (identity_number, total_name, term_number, sign, term_name) as (

    -- noqa: disable=LT02
    values
        {%- for total, terms in identities %}
            {%- set identity_number = loop.index %}
            {%- for term in terms %}
                ({{ identity_number }}, '{{ total }}', {{ loop.index }}, {{ term[0] }}1, '{{ term[1:] }}')
                {{- ',' if not (loop.last and identity_number == identities | length) }}
            {%- endfor %}
        {%- endfor %}
    -- noqa: enable=LT02

),

identities as materialized (

    select
        bindings.release_id,
        (bindings.positions ->> terms.total_name)::integer as total_position,
        (bindings.positions ->> 'final_energy_use')::integer as final_use_position,
        array_agg((bindings.positions ->> terms.term_name)::integer order by terms.term_number) as positions,
        array_agg(terms.sign order by terms.term_number) as signs,
        (bindings.measure_keys ->> terms.total_name) || ' = ' || ltrim(string_agg(
            case when terms.sign < 0 then '- ' else '+ ' end || (bindings.measure_keys ->> terms.term_name),
            ' ' order by terms.term_number
        ), '+ ') as equation
    from {{ ref('int_cbs__bindings') }} as bindings
    cross join terms
    where bindings.table_id = '83140ENG'
    group by
        bindings.release_id,
        bindings.positions,
        bindings.measure_keys,
        terms.identity_number,
        terms.total_name

),

-- Years before 1990 were reconstructed afterwards, and do not satisfy the identities.
sums as (

    select
        identities.release_id,
        identities.equation,
        balance.period_code,
        balance.dimensions ->> 'EnergyCommodities' as carrier_code,
        balance.numbers[identities.total_position] as total_pj,
        term_sums.terms_pj,
        term_sums.has_blanks,
        -- CBS first publishes the newest year partially, without final use.
        balance.period_code = max(balance.period_code) over (partition by identities.release_id)
        and bool_and(balance.numbers[identities.final_use_position] is null)
        filter (where balance.dimensions ->> 'EnergyCommodities' = 'T001027')
            over (partition by identities.release_id, balance.period_code) as is_partial_year
    from identities
    inner join {{ ref('stg_cbs__rows') }} as balance on identities.release_id = balance.release_id
    cross join
        lateral (
            select
                coalesce(sum(term.sign * balance.numbers[term.position]), 0) as terms_pj,
                bool_or(balance.numbers[term.position] is null) as has_blanks
            from unnest(identities.positions, identities.signs) as term (position, sign)
        ) as term_sums
    where balance.period_code >= '1990' and balance.period_code like '%JJ00'

)

select distinct on (release_id, equation)
    release_id,
    format(
        'the balance identity %s fails in %s rows, such as %s in %s: %s against %s PJ',
        equation, count(*) over (partition by release_id, equation), carrier_code, left(period_code, 4),
        total_pj, terms_pj
    ) as fault
from sums
-- Up to seven values, each rounded to 0.1 PJ.
where abs(total_pj - terms_pj) > 0.35 and not (is_partial_year is true and has_blanks)
order by release_id asc, equation asc, abs(total_pj - terms_pj) desc, period_code asc, carrier_code asc
