-- Current power per municipality: the sum of each reporting meter's mean power over its latest interval.
-- Empty while the stream is down.
create or replace view live.area_power as
select
    area.municipality_code,
    sum(area.import_w)::bigint as import_w,
    sum(area.export_w)::bigint as export_w,
    sum(area.meters_reporting)::integer as meters_reporting,
    max(per_partition.last_read_at) as last_read_at,
    min(per_partition.updated_at) as updated_at
from live.partition_power as per_partition
cross join
    unnest(
        per_partition.municipality_codes, per_partition.import_w, per_partition.export_w,
        per_partition.meters_reporting
    ) as area (municipality_code, import_w, export_w, meters_reporting)
where per_partition.updated_at > now() - interval '1 minute'
group by area.municipality_code;
