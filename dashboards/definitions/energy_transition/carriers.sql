select distinct carrier_name as choice
from marts.mart_energy_supply
order by choice
