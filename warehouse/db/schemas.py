"""The names of the warehouse's PostgreSQL schemas."""

# Created by the migrations.
MIGRATED_SCHEMAS = ("raw", "live", "settlement", "serving", "ops", "published", "access")
# Owned by the dbt role. Users' models may add others.
DBT_SCHEMAS = ("staging", "intermediate", "marts", "seeds", "snapshots")
ALL_SCHEMAS = (*MIGRATED_SCHEMAS, *DBT_SCHEMAS)
# Analysts and dashboards have usage on these, and the bundled models in them are readable by default.
ANALYST_SCHEMAS = (*MIGRATED_SCHEMAS, "marts")
# The stable interface, in the order of the data dictionary.
PUBLIC_SCHEMAS = ("serving", "published", "marts", "snapshots")
# Listed in Metabase's data browser.
METABASE_SCHEMAS = ("live", "marts", "ops", "published", "serving")
