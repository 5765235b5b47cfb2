"""PostgreSQL connections, locks, migrations and bulk copy."""
