"""Dashboard definitions, drawn in Metabase and in the built-in pages."""
