"""Event producers: CBS tables, meter files, P1 ports and the simulator."""
