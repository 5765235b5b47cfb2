-- The fields of accepted events that the stream does not know: see warehouse/monitoring/unknown_fields.py.
create table ops.unknown_fields (
    topic text not null,
    field_name text collate "C" not null,
    events bigint not null,
    first_seen_at timestamptz not null default now(),
    last_seen_at timestamptz not null default now(),
    primary key (topic, field_name)
);
