-- Compare-and-set a partition's offset from `began_at` to `ended_at`; raise serialization_failure on a
-- mismatch. This commits each micro-batch exactly once, and fences a worker that has lost its partition.
create or replace function raw.advance_offset(
    in_topic text, in_topic_id text, in_partition integer, began_at bigint, ended_at bigint, stamp_ms bigint
) returns void language plpgsql as $$
begin
    update raw.stream_offsets
    set next_offset = ended_at, last_stamp_ms = stamp_ms, committed_at = now()
    where (topic, topic_id, kafka_partition) = (in_topic, in_topic_id, in_partition)
        and next_offset = began_at;
    if not found then
        raise exception 'partition % of topic % is not at the expected offset %',
            in_partition, in_topic, began_at
        using errcode = 'serialization_failure';
    end if;
end;
$$;

-- Raise serialization_failure unless `expected_count` partitions own meters. This fences a worker whose meter
-- state predates a redistribution.
create or replace function raw.require_owner_partition_count(expected_count integer)
returns void language plpgsql as $$
declare
    stored_count integer := (select home_partitions from raw.stream_layout);
begin
    if stored_count is distinct from expected_count then
        raise exception 'meters are owned by % partitions, expected %', stored_count, expected_count
        using errcode = 'serialization_failure';
    end if;
end;
$$;
