select distinct province_name as choice
from live.municipalities
where province_name is not null
order by choice
