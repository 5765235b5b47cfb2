"""One colour per carrier, sector, direction or quality, on every card and in both renderers."""

from collections.abc import Sequence
from itertools import cycle

ACCENT_COLOUR = "#1b6b93"
_SOLAR_COLOUR, _GAS_COLOUR, _NEUTRAL_COLOUR = "#f0a830", "#5b9bd5", "#a9b3bd"

# Series are stacked and listed in this order.
SERIES_COLOURS = {
    "Taken": ACCENT_COLOUR,
    "Fed in": _SOLAR_COLOUR,
    "Last week": _NEUTRAL_COLOUR,
    "Today, settled": "#12344d",
    "Today, live": "#18a999",
    "Our homes": ACCENT_COLOUR,
    "Our homes, partly scaled up": "#18a999",
    "Our homes, scaled up": _SOLAR_COLOUR,
    "CBS average": _NEUTRAL_COLOUR,
    "A full year": ACCENT_COLOUR,
    "Part of a year": _SOLAR_COLOUR,
    "Coal": "#3d4650",
    "Oil": "#9c7a54",
    "Natural gas": _GAS_COLOUR,
    "Nuclear": "#7d5ba6",
    "Nuclear and other": "#7d5ba6",
    "Renewable energy": "#4caf6e",
    "Biomass": "#6b8e3d",
    "Wind": "#18a999",
    "Solar": _SOLAR_COLOUR,
    "Electricity": "#f2d04b",
    "Heat": "#c8553d",
    "Hydrogen": "#d884b0",
    "Industry": "#12344d",
    "Transport": "#c8553d",
    "Households": _SOLAR_COLOUR,
    "Services": "#18a999",
    "Agriculture": "#8aa63f",
    "Fishing": "#d884b0",
    "Other": _NEUTRAL_COLOUR,
    "Measured": ACCENT_COLOUR,
    "Estimated": _SOLAR_COLOUR,
    "Reported": "#18a999",
    "Edited": "#c8553d",
}
_FALLBACK_COLOURS = (
    ACCENT_COLOUR,
    _SOLAR_COLOUR,
    "#18a999",
    "#c8553d",
    "#7d5ba6",
    "#8aa63f",
    "#d884b0",
    "#12344d",
    "#9c7a54",
    _NEUTRAL_COLOUR,
)


def assign_colours(series_names: Sequence[str]) -> dict[str, str]:
    """Map `series_names` to colours: those in SERIES_COLOURS first, then the rest in unused colours."""
    fixed_colours = {name: colour for name, colour in SERIES_COLOURS.items() if name in series_names}
    unused_colours = cycle(
        [colour for colour in _FALLBACK_COLOURS if colour not in fixed_colours.values()] or _FALLBACK_COLOURS
    )
    return fixed_colours | {
        name: next(unused_colours) for name in dict.fromkeys(series_names) if name not in fixed_colours
    }
