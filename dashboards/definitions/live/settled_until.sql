select to_char(cut_at at time zone serving.local_timezone(), 'FMDD Mon HH24:MI') as value
from raw.settlement_cut
