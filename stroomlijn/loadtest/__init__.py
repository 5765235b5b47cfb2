"""Load tests: send generated readings to dedicated workers, measure latency and verify the totals."""
