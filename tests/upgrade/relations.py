"""Snapshots of the public relations, and their comparison."""

import json
from collections import Counter
from contextlib import closing

import psycopg2
from psycopg2.errors import InsufficientPrivilege

# Two documented relations are verified by behaviour instead: access.logins by logging in, and
# live.meter_checkpoints by resuming the worker.
_PUBLIC_RELATION_PATTERN = (
    "(serving|published|marts|snapshots).%"
    "|raw.(dead_letters|meter_readings|meter_usage|stream_losses|forgotten_meters)"
    "|live.(area_quarter_hour|cbs_%|region_boundaries)"
    "|ops.(runs|alerts|check_results|profiles|archive_files)"
    "|access.changes"
)
# Batches, restores and the watchdog append to these.
LOG_RELATIONS = {"ops.runs", "ops.alerts", "access.changes"}

# Per relation and column, an expression that replaces the values that depend on the clock with null.
_MASKED_COLUMNS = {
    # The issue `silent` lasts until the time of the batch, and also starts then if there is no reading.
    ("marts.mart_meter_attention", "last_at"): "case when issue <> 'silent' then last_at end",
    ("marts.mart_meter_attention", "first_at"): (
        "case when issue <> 'silent' or first_at <> last_at then first_at end"
    ),
    # The backup's own run is still in progress when it is dumped.
    ("ops.runs", "finished_at"): "case when job <> 'backup' then finished_at end",
    ("ops.runs", "counts"): "case when job <> 'backup' then counts end",
}


def fetch_public_columns(instance):
    """Return the column names of each public relation in the catalog of `instance`."""
    rows = instance.fetch_rows(
        """
        select table_schema || '.' || table_name, array_agg(column_name::text order by ordinal_position)
        from information_schema.columns
        where table_schema || '.' || table_name similar to %s
        group by 1
        """,
        [_PUBLIC_RELATION_PATTERN],
    )
    return dict(rows)


def fetch_snapshot(instance, columns_by_relation):
    """Return each relation's rows, restricted to `columns_by_relation`, as a multiset of JSON texts."""
    snapshot = {}
    for relation, columns in columns_by_relation.items():
        select_list = ", ".join(
            f'{_MASKED_COLUMNS.get((relation, column), f"source.{column}")} as "{column}"'
            for column in columns
        )
        query = f"select to_json(selected)::text from (select {select_list} from {relation} source) selected"
        snapshot[relation] = Counter(row for (row,) in instance.fetch_rows(query))
    return snapshot


def drop_column(snapshot, relation, column):
    """Return a copy of `snapshot` in which `relation` lacks `column`."""
    rows = (json.loads(row) for row in snapshot[relation].elements())
    remaining_rows = ({name: value for name, value in row.items() if name != column} for row in rows)
    return snapshot | {relation: Counter(map(json.dumps, remaining_rows))}


def assert_same_rows(expected_snapshot, actual_snapshot):
    """Fail if a relation lacks an expected row, or has an additional one and is not in `LOG_RELATIONS`."""
    differences = []
    for relation, expected_rows in expected_snapshot.items():
        missing_rows = expected_rows - actual_snapshot[relation]
        additional_rows = actual_snapshot[relation] - expected_rows
        if missing_rows or (additional_rows and relation not in LOG_RELATIONS):
            differences += [
                f"{relation}: {rows.total()} {label} rows, such as {min(rows)}"
                for label, rows in (("missing", missing_rows), ("additional", additional_rows))
                if rows
            ]
    assert not differences, "\n".join(differences)


def count_readable_rows(database_url, relations):
    """Return the row count of each of `relations` that the login in `database_url` may select from."""
    row_counts = {}
    with closing(psycopg2.connect(database_url)) as connection, connection.cursor() as cursor:
        for relation in relations:
            try:
                cursor.execute(f"select count(*) from {relation}")
            except InsufficientPrivilege:
                connection.rollback()
            else:
                [row_counts[relation]] = cursor.fetchone()
    return row_counts
