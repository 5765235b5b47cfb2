with prices as (

    {{ select_cbs_measures('85592ENG', [
        'gas_transport', 'gas_fixed_delivery', 'gas_delivery', 'gas_surcharge', 'gas_energy_tax',
        'electricity_transport', 'electricity_fixed_delivery', 'electricity_delivery',
        'electricity_surcharge', 'electricity_energy_tax', 'tax_refund',
    ]) }}

)

select
    periods.start_date as month_date,
    price.fuel,
    price.unit,
    price.delivery as delivery_eur_per_unit,
    price.energy_tax as energy_tax_eur_per_unit,
    price.surcharge as surcharge_eur_per_unit,
    -- The surcharge became part of the energy tax in 2023, and has been blank since.
    price.delivery + price.energy_tax + coalesce(price.surcharge, 0) as all_in_eur_per_unit,
    price.transport as transport_eur_per_year,
    price.fixed_delivery as fixed_delivery_eur_per_year,
    price.tax_refund as tax_refund_eur_per_year
from prices
inner join {{ ref('dim_period') }} as periods on prices.period_code = periods.period_code
cross join
    lateral (
        values
            (
                'gas', 'm3', prices.gas_delivery, prices.gas_energy_tax, prices.gas_surcharge,
                prices.gas_transport, prices.gas_fixed_delivery, null
            ),
            (
                'electricity', 'kWh', prices.electricity_delivery, prices.electricity_energy_tax,
                prices.electricity_surcharge, prices.electricity_transport, prices.electricity_fixed_delivery,
                prices.tax_refund
            )
    ) as price (fuel, unit, delivery, energy_tax, surcharge, transport, fixed_delivery, tax_refund)
-- A048944 is "including VAT".
where periods.grain = 'month' and prices.dimensions ->> 'VAT' = 'A048944'
