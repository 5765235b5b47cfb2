"""The same dashboards, provisioned into Metabase."""
