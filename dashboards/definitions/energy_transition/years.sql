select distinct year::text as choice
from marts.mart_energy_supply
order by choice desc
