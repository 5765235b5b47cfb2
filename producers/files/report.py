"""The import report: the outcome of each row of a file."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from stroomlijn.core.errors import StroomlijnError

REJECTED_ROW_COLUMNS = ("row", "column", "value", "reason")
_MAX_EXAMPLE_COUNT = 3
_READ, _LOADED, _REJECTED = 1, 2, 4


class FileRejectedError(StroomlijnError):
    """The file cannot be parsed unambiguously. The importer prefixes the message with the file's path."""


@dataclass
class RejectionSummary:
    rejected_count: int = 0
    # The sum of the rejected usage.
    amounts_by_unit: dict[str, int] = field(default_factory=dict)
    examples: list[dict[str, Any]] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return {"count": self.rejected_count, "amounts": self.amounts_by_unit, "examples": self.examples}


class ImportReport:
    """A row is loaded if any of its values is loaded, else rejected if any is rejected, else blank."""

    def __init__(
        self,
        source_name: str,
        layout_name: str,
        on_rejected: Callable[[str, pl.DataFrame], None] | None = None,
    ) -> None:
        self.source_name, self.layout_name = source_name, layout_name
        self.record_label = "row"
        self.notes: list[str] = []
        self.energy_losses: list[str] = []
        self.rejections_by_reason: dict[str, RejectionSummary] = {}
        self.event_count = 0
        self._on_rejected = on_rejected
        self._row_states = np.zeros(0, np.uint8)

    def mark_read(self, row_numbers: pl.Series) -> None:
        self._set_row_state(row_numbers, _READ)

    def mark_loaded(self, row_numbers: pl.Series) -> None:
        self._set_row_state(row_numbers, _LOADED)

    def record_rejections(self, rejected_cells: pl.DataFrame) -> None:
        """Record `rejected_cells`, with REJECTED_ROW_COLUMNS and, for rejected usage, `Wh` or `dm3`."""
        if rejected_cells.is_empty():
            return
        self._set_row_state(rejected_cells["row"], _REJECTED)
        rejected_cells = rejected_cells.sort("row", maintain_order=True)
        if self._on_rejected:
            self._on_rejected(self.source_name, rejected_cells.select(REJECTED_ROW_COLUMNS))
        for (reason,), reason_cells in rejected_cells.partition_by("reason", as_dict=True).items():
            summary = self.rejections_by_reason.setdefault(str(reason), RejectionSummary())
            summary.rejected_count += len(reason_cells)
            examples = reason_cells.unique("row", keep="first", maintain_order=True).head(_MAX_EXAMPLE_COUNT)
            new_examples = examples.select("row", "column", pl.col("value").str.head(60)).to_dicts()
            summary.examples = (summary.examples + new_examples)[:_MAX_EXAMPLE_COUNT]
            for unit in ("Wh", "dm3"):
                if unit in reason_cells.columns and (amount := round(reason_cells[unit].sum())):
                    summary.amounts_by_unit[unit] = summary.amounts_by_unit.get(unit, 0) + amount

    def record_energy_loss(self, description: str) -> None:
        """Record that energy in the file is missing from its events, so the import needs confirmation."""
        self.energy_losses.append(description)

    def record_unused_columns(self, column_names: list[str], used_indices: Collection[int]) -> None:
        """Add a note that lists the `column_names` whose index is not in `used_indices`."""
        if unused_names := [name for index, name in enumerate(column_names) if index not in used_indices]:
            self.notes.append(f"columns not used: {', '.join(map(repr, unused_names[:12]))}")

    def count_rows(self) -> dict[str, int]:
        state_counts = {state: np.count_nonzero(self._row_states == state) for state in range(_READ, 8, 2)}
        loaded_count = int(state_counts[_READ | _LOADED] + state_counts[_READ | _LOADED | _REJECTED])
        blank_count, rejected_count = int(state_counts[_READ]), int(state_counts[_READ | _REJECTED])
        return {
            "read": loaded_count + blank_count + rejected_count,
            "loaded": loaded_count,
            "blank": blank_count,
            "set_aside": rejected_count,
        }

    def to_dict(self) -> dict[str, Any]:
        reasons = [
            {"reason": reason, **summary.to_dict()} for reason, summary in self.rejections_by_reason.items()
        ]
        details = {
            "events": self.event_count,
            "reasons": reasons,
            "notes": self.notes,
            "losses": self.energy_losses,
        }
        return {"file": self.source_name, "layout": self.layout_name, **self.count_rows(), **details}

    def format_lines(self, is_published: bool) -> list[str]:
        row_counts = self.count_rows()
        blank_suffix = f", {row_counts['blank']:,} blank" if row_counts["blank"] else ""
        record_noun = self.record_label + "s" * (row_counts["read"] != 1)
        lines = [
            f"{self.source_name} ({self.layout_name}): {row_counts['read']:,} {record_noun} read, "
            f"{row_counts['loaded']:,} {'loaded' if is_published else 'to load'}{blank_suffix}, "
            f"{row_counts['set_aside']:,} set aside"
        ]
        for reason, summary in self.rejections_by_reason.items():
            amounts = "".join(f", {amount:,} {unit}" for unit, amount in summary.amounts_by_unit.items())
            examples = "; ".join(map(self._format_example, summary.examples))
            totals = f"{summary.rejected_count:,} x{amounts}"
            lines.append(f"  set aside: {reason} ({totals}), as in {examples}")
        lines += [f"  note: {note}" for note in self.notes]
        return lines + [f"  loss: {description}" for description in self.energy_losses]

    def _format_example(self, cell: dict[str, Any]) -> str:
        column = f", column {cell['column']!r}" if cell["column"] else ""
        return f"{self.record_label} {cell['row']}{column}" + (
            f": {cell['value']!r}" if cell["value"] else ""
        )

    def _set_row_state(self, row_numbers: pl.Series, state: int) -> None:
        row_indices = row_numbers.to_numpy()
        if len(row_indices) and row_indices.max() >= len(self._row_states):
            self._row_states = np.pad(self._row_states, (0, int(row_indices.max()) + 1))
        self._row_states[row_indices] |= state


def find_first_error(frame: pl.DataFrame, conditions_by_reason: Mapping[str, Any]) -> pl.Series:
    """Return, per row of `frame`, the first reason in `conditions_by_reason` that applies, or null."""
    condition_results = frame.select(
        **{str(index): condition for index, condition in enumerate(conditions_by_reason.values())}
    )
    reasons = [
        pl.when(str(index)).then(pl.lit(reason))
        for index, reason in enumerate(conditions_by_reason)
        if condition_results[str(index)].any()
    ]
    if not reasons:
        return pl.Series("reason", dtype=pl.String).clear(len(frame))
    return condition_results.select(reason=pl.coalesce(reasons)).to_series()
