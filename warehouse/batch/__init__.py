"""The batch run: settlement, CBS marts and dbt invocation."""
