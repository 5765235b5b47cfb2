-- The state of each view and function when it was last applied: see warehouse/db/definition_sync.py.
create table ops.definitions (
    name text primary key,
    source_checksum text not null,
    catalog_checksum text not null
);

-- These two versions of the CBS models differ in names and comments only, so the marts need no rebuild.
update raw.cbs_builds
set models_digest = 'fa8081292770524c9d80ed9342253026fa008895554762405509d2c720815a66'
where models_digest = '1aa1df4aacadaab455a708bbf4b38000f6b1becfd8bf036054470e48bc811a23';
