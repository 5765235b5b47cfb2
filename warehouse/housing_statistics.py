"""CBS statistics on municipalities and dwellings, for calibrating the simulator."""

import polars as pl

from stroomlijn.core.config import Settings
from warehouse.db.connection import fetch_value, open_transaction
from warehouse.db.csv_copy import read_frame

_POPULATION_QUERY = """
    select dimensions ->> 'RegioS', value
    from marts.fct_cbs_observation
    where table_id = '86059NED' and measure_key ~ '^Inwonertal_[0-9]+$' and value > 0
"""
# The newest year that has both values: CBS withholds those of small groups.
_AVERAGE_USAGE_QUERY = """
    select distinct on (region_code, dwelling_type)
        region_code, dwelling_type, electricity_kwh * 1000, gas_m3 * 1000
    from marts.mart_dwelling_energy
    where region_level = 'municipality' and electricity_kwh is not null and gas_m3 is not null
    order by region_code, dwelling_type, year desc
"""


def read_housing_statistics(settings: Settings) -> tuple[pl.DataFrame | None, pl.DataFrame | None]:
    """Return population and yearly usage per municipality, or (None, None) if the marts are not built."""
    code_schema, float_type = {"municipality_code": pl.String}, pl.Float64
    with open_transaction(settings, "operator") as cursor:
        if not fetch_value(cursor, "select to_regclass('marts.mart_dwelling_energy')"):
            return None, None
        return (
            read_frame(cursor, _POPULATION_QUERY, code_schema | {"inhabitants": float_type}),
            read_frame(
                cursor,
                _AVERAGE_USAGE_QUERY,
                code_schema | {"dwelling_type": pl.String, "import_wh": float_type, "gas_dm3": float_type},
            ),
        )
