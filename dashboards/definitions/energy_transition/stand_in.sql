select distinct 'stand-in data, not CBS' as caveat
from marts.mart_energy_supply
where is_stand_in
