select
    supply.year,
    component.carrier,
    component.supply_pj
from live.cbs_energy_supply as supply
cross join
    lateral (
        values
            ('Coal', supply.coal_pj),
            ('Oil', supply.oil_pj),
            ('Natural gas', supply.natural_gas_pj),
            ('Nuclear', supply.nuclear_pj),
            ('Renewable energy', supply.renewable_pj)
    ) as component (carrier, supply_pj)
where component.supply_pj is not null
order by supply.year
