"""The quantities that a column can hold, and the units that a header can state."""

import re
import unicodedata
from dataclasses import dataclass

import polars as pl

from stroomlijn.events.schemas import REGISTER_FIELDS


@dataclass(frozen=True)
class Quantity:
    register: str
    unit: str
    # Register units per unit of the column.
    scale_factor: int

    @property
    def flow(self) -> str:
        """One of "import", "export" and "gas"."""
        return self.register.partition("_")[0]


# Gas as energy, which an export may give beside its volume. It is parsed, but never published.
GAS_ENERGY_REGISTER = "gas_wh"
# A column with the sum of both tariffs is stored in register 1.
QUANTITIES = {
    f"{flow}{tariff}_{unit}": Quantity(f"{flow}{tariff or '_t1'}_wh", unit, scale)
    for flow in ("import", "export")
    for tariff in ("_t1", "_t2", "")
    for unit, scale in (("wh", 1), ("kwh", 1000))
} | {
    "gas_dm3": Quantity("gas_dm3", "dm3", 1),
    "gas_m3": Quantity("gas_dm3", "m3", 1000),
    "gas_kwh": Quantity(GAS_ENERGY_REGISTER, "kwh", 1000),
}

# A unit of energy or volume: a word of its own, or the end of a camel-case name such as UsageKwh.
_AMOUNT_UNIT_PATTERN = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[KMG])|(?=kWh)|(?<=[a-jl-z])(?=Wh))((?i:[kmg]?wh|d?m3))(?![a-z0-9])"
)
_OTHER_UNIT_PATTERN = re.compile(r"(?i)(?<![a-z])(kw|[mg]j|k?varh|liters?|litres?)(?![a-z])|_(w)$")
_BRACKETED_UNIT_PATTERN = re.compile(
    r"(?i)[(\[]\s*(?:in )?([kmg]?wh?|d?m3|l|liters?|litres?|[mg]j|k?varh|€|eur)\s*[)\]]"
)


def list_registers(column_names: list[str]) -> list[str]:
    """Return those of `column_names` that are registers, in the order of the event's fields."""
    return [name for name in (*REGISTER_FIELDS, GAS_ENERGY_REGISTER) if name in column_names]


def drop_empty_events(events: pl.DataFrame) -> pl.DataFrame:
    """Return those of `events` that have a value for a register."""
    return events.filter(pl.any_horizontal(pl.col(list_registers(events.columns)).is_not_null()))


def find_units(text: str, is_bracket_required: bool = False) -> set[str]:
    """Return the units that `text` states, in lower case. A unit in brackets overrides the others."""
    text = unicodedata.normalize("NFKC", text)
    units = _BRACKETED_UNIT_PATTERN.findall(text)
    if not units and not is_bracket_required:
        units = _AMOUNT_UNIT_PATTERN.findall(text) or list(map("".join, _OTHER_UNIT_PATTERN.findall(text)))
    return {"dm3" if unit[0] == "l" else unit for unit in map(str.lower, units)}


def remove_amount_units(text: str) -> str:
    """Return `text` without its units of energy and volume."""
    return _AMOUNT_UNIT_PATTERN.sub("", unicodedata.normalize("NFKC", text))
