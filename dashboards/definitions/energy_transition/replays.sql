select
    replay.table_id as "Table",
    replay.title || case when replay.is_stand_in then ' (not CBS)' else '' end as "Title",
    (release.modified_at at time zone serving.local_timezone())::date as "Released",
    replay.state as "Latest replay",
    round(100.0 * replay.cells_landed / nullif(replay.cells_expected, 0)) as "Landed (%)"
from live.cbs_replay as replay
left join live.cbs_tables as release on replay.table_id = release.table_id and not release.is_stand_in
order by replay.updated_at desc
limit 200
