"""Minimal synthetic CBS tables, in the layout of `cbs replay --from`, that put rows in every CBS mart."""

import csv
import itertools
import json

_YEARS = ["2023JJ00", "2024JJ00"]
_MONTHS = ["2024MM01", "2024MM02"]
_REGIONS = ["NL01", "PV27", "GM0362", "GM0363"]
_TOTAL_CARRIER = "T001027"
_CODES_BY_TABLE = {
    "83140ENG": {"EnergyCommodities": [_TOTAL_CARRIER, "E006459", "E006560"], "Periods": _YEARS},
    "84575ENG": {"Periods": _MONTHS},
    "86103ENG": {"Periods": _MONTHS},
    "81528ENG": {"HousingCharacteristics": ["T001100", "ZW25810"], "Regions": _REGIONS, "Periods": _YEARS},
    "85005NED": {"SectorEnVermogensklasse": ["E007161"], "RegioS": _REGIONS, "Perioden": _YEARS},
    "85592ENG": {"VAT": ["A048944"], "Periods": _MONTHS},
    "83765NED": {"WijkenEnBuurten": ["GM0363", "WK036300", "BU03630000"]},
}
# The audit's identities hold if these measures of the energy balance are equal and all others are zero.
_NONZERO_BALANCE_MEASURES = {
    "total_supply",
    "production",
    "total_consumption",
    "final_consumption",
    "final_energy_use",
    "other_sectors",
    "households",
}


def write_cbs_tables(output_directory, source_directory, modified_date, base_value):
    """Write one release of each default table, dated `modified_date`, and one region boundary.

    Column names come from the seed cbs_columns.csv in `source_directory`. Cells are multiples of
    `base_value`. Code titles contain `modified_date`, so each release adds versions to dbt's snapshots.
    """
    with (source_directory / "dbt" / "seeds" / "cbs_columns.csv").open() as file:
        seed_rows = list(csv.DictReader(file))
    for table_id, codes_by_dimension in _CODES_BY_TABLE.items():
        columns = [row for row in seed_rows if row["table_id"] == table_id]
        measures = {f"{row['stem']}_{number}": row["measure_name"] for number, row in enumerate(columns, 1)}
        rows = []
        for codes in itertools.product(*codes_by_dimension.values()):
            cells = {key: _compute_cell(table_id, name, codes, base_value) for key, name in measures.items()}
            rows.append(dict(zip(codes_by_dimension, codes, strict=True)) | cells)
        _write_table(output_directory / table_id, modified_date, codes_by_dimension, rows)

    municipalities = _REGIONS[2:]
    rows = [{"RegioS": code, "Code_1": "PV27", "Naam_2": "Noord-Holland"} for code in municipalities]
    _write_table(output_directory / "86059NED", modified_date, {"RegioS": municipalities}, rows)

    geometry = {"type": "Polygon", "coordinates": [[[4.8, 52.3], [5.0, 52.3], [4.9, 52.4], [4.8, 52.3]]]}
    feature = {"properties": {"statcode": "GM0363", "statnaam": "Amsterdam"}, "geometry": geometry}
    (output_directory / "boundaries.geojson").write_text(json.dumps({"features": [feature]}))


def _compute_cell(table_id, measure_name, codes, base_value):
    if table_id == "83140ENG" and measure_name not in _NONZERO_BALANCE_MEASURES:
        return 0
    return 2 * base_value if _TOTAL_CARRIER in codes else base_value


def _write_table(table_directory, modified_date, codes_by_dimension, rows):
    properties = [{"Key": key, "Type": "Dimension"} for key in codes_by_dimension]
    properties += [
        {"Key": key, "Type": "Topic", "Datatype": "String" if isinstance(value, str) else "Double"}
        for key, value in rows[0].items()
        if key not in codes_by_dimension
    ]
    resources = {
        "TableInfos": [{"Title": "Synthetic test table", "Modified": f"{modified_date}T02:00:00"}],
        "DataProperties": properties,
        "TypedDataSet": rows,
    }
    for dimension, codes in codes_by_dimension.items():
        resources[dimension] = [{"Key": code, "Title": f"{code} as of {modified_date}"} for code in codes]
    table_directory.mkdir(parents=True)
    for name, records in resources.items():
        (table_directory / f"{name}.json").write_text(json.dumps(records))
