"""Configuration, errors and paths that every layer uses."""
