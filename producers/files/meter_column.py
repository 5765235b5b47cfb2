"""The meter of each row: from `--meter`, from a column, or from the header."""

import polars as pl

from producers.files.identifiers import parse_text_cells, remove_spreadsheet_escapes
from producers.files.layout_binding import LayoutBinding
from producers.files.quantities import QUANTITIES
from producers.files.report import FileRejectedError
from producers.files.table_reader import SourceTable
from stroomlijn.events.schemas import READINGS_TOPIC

_METER_ID_FIELD = next(field for field in READINGS_TOPIC.fields if field.name == "meter_id")


class MeterColumn:
    """Raises FileRejectedError if `table` names no meter, or one that contradicts `default_meter_id`."""

    def __init__(self, table: SourceTable[LayoutBinding], default_meter_id: str | None) -> None:
        self._binding, self._default_meter_id = table.binding, default_meter_id
        self._eans_by_flow: dict[str, str] = {}
        # With a column per meter, their ids.
        self.wide_meter_ids = self._parse_header(table.column_names) if self._binding.wide_quantity else None
        if not (
            self._binding.wide_quantity or default_meter_id or "meter_id" in self._binding.column_indices
        ):
            raise FileRejectedError(
                f"the {self._binding.layout.name} layout has no meter_id column. Specify the connection "
                "with --meter, such as --meter 871687120000000011 or --meter home."
            )

    def parse_meter_ids(self, chunk: pl.DataFrame, is_dated: pl.Series) -> pl.Series:
        """Return the meter of each row of `chunk`. Only rows where `is_dated` are held to `--meter`."""
        default_meter_id, column_index = self._default_meter_id, self._binding.column_indices.get("meter_id")
        if column_index is not None and default_meter_id and self._binding.layout.has_ean_per_fuel:
            self._check_one_ean_per_flow(chunk.filter(is_dated), str(column_index))
            column_index = None
        if column_index is None:
            return pl.repeat(default_meter_id, len(chunk), dtype=pl.String, eager=True).alias("meter_id")
        meter_ids = parse_text_cells(chunk["row"], chunk[str(column_index)], _METER_ID_FIELD).alias(
            "meter_id"
        )
        if not default_meter_id:
            return meter_ids
        for index in (is_dated & (meter_ids != default_meter_id)).arg_true()[:1]:
            raise FileRejectedError(
                f"row {chunk['row'][index]} has meter_id {meter_ids[index]!r}, expected "
                f"{default_meter_id!r}. Omit --meter."
            )
        return meter_ids.fill_null(default_meter_id)

    def _check_one_ean_per_flow(self, chunk: pl.DataFrame, ean_column: str) -> None:
        for name, column_index in self._binding.quantity_columns:
            has_value = chunk[name if name in chunk.columns else str(column_index)].is_not_null()
            cells = chunk[ean_column].filter(has_value).unique(maintain_order=True)
            flow = QUANTITIES[name].flow
            for ean in filter(None, remove_spreadsheet_escapes(cells)):
                if ean != (first_ean := self._eans_by_flow.setdefault(flow, ean)):
                    raise FileRejectedError(
                        f"the file has {flow} of two connections, {first_ean[:64]!r} and {ean[:64]!r}. Omit "
                        "--meter to load each under its EAN."
                    )

    def _parse_header(self, column_names: list[str]) -> pl.Series:
        names = pl.Series([column_names[index] for index in self._binding.wide_column_indices])
        if self._binding.layout.has_title_case_ids:
            names = names.str.to_titlecase()
        meter_ids = parse_text_cells(pl.Series([1] * len(names)), names, _METER_ID_FIELD)
        for meter_id in meter_ids.filter(meter_ids.is_duplicated())[:1]:
            raise FileRejectedError(f"two columns are named {meter_id!r}. Rename one.")
        if self._default_meter_id:
            raise FileRejectedError("the file has a column per meter, named in its header. Omit --meter.")
        return meter_ids.alias("meter_id")
