select 'stand-in data, not CBS' as caveat
from live.cbs_replay
where table_id = '83140ENG' and is_stand_in
