"""Checks and profiles of what has been published."""
