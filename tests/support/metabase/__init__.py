"""A strict mock of Metabase, which runs cards on the real warehouse."""
