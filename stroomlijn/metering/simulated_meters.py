"""The id prefix that distinguishes simulated meters from real ones."""

# No EAN or equipment id has this prefix. SQL reads it from the placeholder `simulated_meter_id_prefix`.
SIMULATED_METER_ID_PREFIX = "SIM-"
