"""The municipalities, dwelling types and annual usage of simulated households."""

import polars as pl

# The approximate share of the housing stock, and CBS's national averages for 2024 (table 81528ENG).
_DWELLINGS = pl.DataFrame(
    [
        ("apartment", 0.36, 1_830_000, 560_000),
        ("terraced", 0.29, 2_530_000, 770_000),
        ("corner", 0.13, 2_730_000, 900_000),
        ("semi_detached", 0.09, 3_140_000, 1_010_000),
        ("detached", 0.13, 4_040_000, 1_270_000),
    ],
    schema=["dwelling_type", "share", "import_wh", "gas_dm3"],
    orient="row",
)

# Municipalities from all twelve provinces: CBS number to population in tens of thousands.
_POPULATION_BY_MUNICIPALITY = {
    14: 24, 1979: 5, 80: 13, 1900: 9, 114: 11, 106: 7, 153: 16, 193: 13, 34: 23, 995: 8, 268: 19, 202: 17,
    344: 37, 307: 16, 363: 93, 392: 17, 599: 67, 518: 57, 546: 13, 715: 6, 687: 5, 772: 25, 855: 23,
    935: 13, 983: 10,
}  # fmt: skip

_MUNICIPALITY_SCHEMA = {"municipality_code": pl.String, "inhabitants": pl.Float64}
_AVERAGE_SCHEMA = {
    "municipality_code": pl.String,
    "dwelling_type": pl.String,
    "import_wh": pl.Float64,
    "gas_dm3": pl.Float64,
}


def build_housing_stock(
    municipalities: pl.DataFrame | None = None, average_usage: pl.DataFrame | None = None
) -> pl.DataFrame:
    """Return a row per municipality and dwelling type, with `weight` and annual `import_wh` and `gas_dm3`.

    `municipalities` and `average_usage` are CBS data, in _MUNICIPALITY_SCHEMA and _AVERAGE_SCHEMA. National
    defaults replace missing values.
    """
    if municipalities is None or municipalities.is_empty():
        default_rows = [
            (f"GM{number:04}", population) for number, population in _POPULATION_BY_MUNICIPALITY.items()
        ]
        municipalities = pl.DataFrame(default_rows, _MUNICIPALITY_SCHEMA, orient="row")
    if average_usage is None:
        average_usage = pl.DataFrame(schema=_AVERAGE_SCHEMA)
    keys = ["municipality_code", "dwelling_type"]
    return (
        municipalities.join(_DWELLINGS, how="cross")
        .join(average_usage, on=keys, how="left", suffix="_local")
        .select(
            *keys,
            *(pl.coalesce(f"{name}_local", name).alias(name) for name in ("import_wh", "gas_dm3")),
            weight=pl.col("inhabitants") * pl.col("share"),
        )
        .sort(keys)
    )
