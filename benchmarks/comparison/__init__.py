"""The harness behind `benchmarks.compare`."""
