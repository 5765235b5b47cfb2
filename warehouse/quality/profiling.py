"""Counts, nulls, range and mean of every column of every mart."""

from datetime import date

from psycopg2 import sql

from warehouse.db.connection import Cursor

_MART_COLUMNS_QUERY = """
select relname, array_agg(attname::text order by attnum), array_agg(typcategory::text order by attnum)
from pg_class
inner join pg_attribute on attrelid = pg_class.oid and attnum > 0 and not attisdropped
inner join pg_type on pg_type.oid = atttypid
where relnamespace = to_regnamespace('marts') and relkind in ('r', 'v', 'm', 'p')
    and relname !~ '__dbt_' and has_table_privilege(pg_class.oid, 'select')
group by relname order by relname
"""
# Text has no range here, which keeps meter ids out of the profile.
_STATISTICS_BY_CATEGORY = {
    "N": "count({0}), min({0})::text, max({0})::text, avg({0}::numeric)::float",
    "D": "count({0}), min({0})::text, max({0})::text, null",
}
_COUNT_ONLY_STATISTICS = "count({0}), null, null, null"


def fetch_mart_columns(cursor: Cursor) -> dict[str, dict[str, str]]:
    """Return, per mart, the PostgreSQL type category of each column."""
    cursor.execute(_MART_COLUMNS_QUERY)
    return {
        name: dict(zip(columns, categories, strict=True)) for name, columns, categories in cursor.fetchall()
    }


def store_profile(
    cursor: Cursor, run_id: int, mart_name: str, column_categories: dict[str, str], since_date: date | None
) -> None:
    """Store the profile of `mart_name`. A mart at meter-day grain or finer is scanned from `since_date`."""
    since_date = since_date if {"meter_id", "local_date"} <= column_categories.keys() else None
    statistics = [
        sql.SQL(_STATISTICS_BY_CATEGORY.get(category, _COUNT_ONLY_STATISTICS)).format(sql.Identifier(name))
        for name, category in column_categories.items()
    ]
    cursor.execute(
        sql.SQL("select count(*), {} from {} where {}").format(
            sql.SQL(", ").join(statistics),
            sql.Identifier("marts", mart_name),
            sql.SQL("local_date >= {}").format(sql.Literal(since_date)) if since_date else sql.SQL("true"),
        )
    )
    [(row_count, *values)] = cursor.fetchall()
    for index, column in enumerate(column_categories):
        non_null_count, minimum, maximum, mean = values[4 * index : 4 * index + 4]
        cursor.execute(
            "insert into ops.profiles (run_id, relation, column_name, row_count, null_count, min_value, "
            "max_value, mean_value, since_date) values (%s, %s, %s, %s, %s, %s, %s, %s, %s)",
            [
                run_id,
                f"marts.{mart_name}",
                column,
                row_count,
                row_count - non_null_count,
                minimum,
                maximum,
                mean,
                since_date,
            ],
        )
