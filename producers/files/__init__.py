"""Import of meter data and the meter registry from user-supplied files."""
