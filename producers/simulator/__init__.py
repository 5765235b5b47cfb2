"""A deterministic, seeded fleet of simulated household meters."""

from producers.simulator.fleet import Fleet

__all__ = ["Fleet"]
