"""The PostgreSQL side: connections, migrations, roles, bulk loading, dbt and retention."""
