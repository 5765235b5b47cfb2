"""Metering rules and their thresholds. No I/O."""
