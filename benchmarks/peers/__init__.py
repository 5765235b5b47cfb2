"""The same job in other stream engines. Each runs in a separate virtual environment."""
