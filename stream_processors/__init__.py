"""The Faust worker, and the vectorized functions that its agents call."""
