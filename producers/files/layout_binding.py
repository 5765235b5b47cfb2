"""Matching of a layout to a header."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property

from producers.files.layouts import TIME_FIELDS, Layout
from producers.files.quantities import QUANTITIES, find_units, remove_amount_units
from producers.files.report import FileRejectedError

_TOTAL_COLUMN_NAMES = ("total", "totaal", "som", "sum")


def normalize_column_name(column_name: str) -> str:
    """Return `column_name` case-folded, without spaces or punctuation; unchanged if nothing would remain."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", column_name).casefold())) or column_name


class Header:
    """A row of column names, searchable regardless of case, spaces and punctuation."""

    def __init__(self, column_names: list[str]) -> None:
        self.column_names = column_names
        self._indices_by_name = _group_indices(enumerate(column_names))

    def has_any_column(self, column_names: Iterable[str]) -> bool:
        return any(normalize_column_name(name) in self._indices_by_name for name in column_names)

    def find_indices(self, aliases_by_field: Mapping[str, str]) -> dict[str, int]:
        """Return the column index of each field of `aliases_by_field` that is present.

        A quantity whose register has no exact match also matches a name that differs in its unit. Raise
        FileRejectedError if two columns match one field.
        """
        indices = _find_indices(aliases_by_field, self._indices_by_name)
        found_registers = {QUANTITIES[name].register for name in indices if name in QUANTITIES}
        unitless_aliases = {
            name: remove_amount_units(aliases)
            for name, aliases in aliases_by_field.items()
            if name in QUANTITIES and QUANTITIES[name].register not in found_registers
        }
        if unitless_aliases:
            exact_indices = set(indices.values())
            unitless_indices = _find_indices(unitless_aliases, self._indices_by_unitless_name)
            indices |= {name: index for name, index in unitless_indices.items() if index not in exact_indices}
        return indices

    @cached_property
    def _indices_by_unitless_name(self) -> dict[str, list[int]]:
        return _group_indices(
            (index, remove_amount_units(name))
            for index, name in enumerate(self.column_names)
            if find_units(name)
        )


@dataclass(frozen=True)
class RowKindBinding:
    accepted_values_by_index: dict[int, str]
    column_indices: dict[str, int]


@dataclass(frozen=True)
class LayoutBinding:
    """A layout matched to a header. Columns are identified by index."""

    layout: Layout
    column_indices: dict[str, int]
    time_of_day_indices: dict[str, int]
    row_kinds: list[RowKindBinding]
    use_column_indices: dict[str, int]
    # With one column per meter: the quantity in those columns, and their indices.
    wide_quantity: str | None
    wide_column_indices: list[int]

    @property
    def time_field(self) -> str:
        return next(name for name in TIME_FIELDS if name in self.column_indices)

    @property
    def is_usage(self) -> bool:
        return self.time_field != "read_at"

    @property
    def quantity_columns(self) -> list[tuple[str, int]]:
        """Each distinct pair of a quantity and the index of a column that holds it."""
        mappings = (self.column_indices, *(kind.column_indices for kind in self.row_kinds))
        pairs = [pair for mapping in mappings for pair in mapping.items() if pair[0] in QUANTITIES]
        if self.wide_quantity:
            pairs += [(self.wide_quantity, index) for index in self.wide_column_indices]
        return list(dict.fromkeys(pairs))

    @property
    def used_column_indices(self) -> set[int]:
        mappings = (self.column_indices, self.time_of_day_indices, self.use_column_indices)
        return {index for mapping in mappings for index in mapping.values()}.union(
            self.wide_column_indices,
            *(kind.column_indices.values() for kind in self.row_kinds),
            *(kind.accepted_values_by_index for kind in self.row_kinds),
        )


def list_required_columns(layout: Layout) -> list[str]:
    """Return the column names without which `layout` matches no header."""
    names: list[str] = []
    for field_name, column in layout.columns.items():
        if field_name not in layout.optional_fields:
            names += [column] if isinstance(column, str) else column
    for kind in layout.rows:
        names += kind.when
        names += [column for name, column in kind.columns.items() if name not in layout.optional_fields]
    return list(dict.fromkeys(names))


def bind_layout(layout: Layout, header: Header) -> LayoutBinding | None:
    """Match `layout` to `header`; return None if they do not match.

    Raise FileRejectedError if the header is ambiguous, or states a unit that contradicts `layout`.
    """
    wide_quantity = next((name for name in QUANTITIES if "*" in layout.columns.get(name, "")), None)
    columns = {name: (value,) if isinstance(value, str) else value for name, value in layout.columns.items()}
    wide_pattern = columns.pop(wide_quantity)[0].casefold() if wide_quantity else None
    time_aliases = [alias for name in TIME_FIELDS if name in columns for alias in columns[name][0].split("|")]
    if (
        not header.has_any_column(time_aliases)
        or header.has_any_column(layout.excluded_columns)
        or (layout.marker_columns and not header.has_any_column(layout.marker_columns))
    ):
        return None

    date_aliases = {name: value[0] for name, value in columns.items()}
    time_of_day_aliases = {name: value[1] for name, value in columns.items() if len(value) > 1}
    indices, time_of_day_indices = header.find_indices(date_aliases), header.find_indices(time_of_day_aliases)
    missing_fields = (date_aliases.keys() - indices) | (time_of_day_aliases.keys() - time_of_day_indices)
    row_kinds = []
    for kind in layout.rows:
        selector_indices = header.find_indices({f"column {name!r}": name for name in kind.when})
        if len(selector_indices) < len(kind.when):
            return None
        accepted_values = dict(zip(selector_indices.values(), kind.when.values(), strict=True))
        row_kinds.append(RowKindBinding(accepted_values, header.find_indices(kind.columns)))
        missing_fields |= kind.columns.keys() - row_kinds[-1].column_indices
    if missing_fields - {*layout.optional_fields}:
        return None

    mapped_indices = {*indices.values(), *time_of_day_indices.values()}
    wide_indices = [
        index
        for index, name in enumerate(header.column_names if wide_pattern else ())
        if name
        and fnmatchcase(name.casefold(), wide_pattern or "")
        and index not in mapped_indices
        and normalize_column_name(name) not in _TOTAL_COLUMN_NAMES
    ]
    indices = _drop_redundant_sums(indices)
    use_indices = header.find_indices(
        {name: layout.use_columns[name] for name in indices & layout.use_columns.keys()}
    )
    binding = LayoutBinding(
        layout, indices, time_of_day_indices, row_kinds, use_indices, wide_quantity, wide_indices
    )
    if not binding.quantity_columns:
        return None
    _check_binding(binding, header.column_names)
    return binding


def _drop_redundant_sums(column_indices: dict[str, int]) -> dict[str, int]:
    """Return `column_indices` without the sum of both tariffs of each flow that has a column per tariff."""
    split_flows = {QUANTITIES[name].flow for name in column_indices if name in QUANTITIES and "_t" in name}
    return {
        name: index
        for name, index in column_indices.items()
        if name not in QUANTITIES or "_t" in name or QUANTITIES[name].flow not in split_flows
    }


def _check_binding(binding: LayoutBinding, column_names: list[str]) -> None:
    indices = binding.column_indices
    if "read_at" in indices and ("starts_at" in indices or "ends_at" in indices):
        raise FileRejectedError(
            "the file has both read_at (readings) and starts_at or ends_at (usage). Select one with --column."
        )
    for name, index in binding.quantity_columns:
        # The name of a column per meter is free text, in which a word such as MJ is no unit.
        units = find_units(column_names[index], is_bracket_required=name == binding.wide_quantity)
        if units and QUANTITIES[name].unit not in units and name not in binding.layout.misnamed_fields:
            raise FileRejectedError(
                f"column {column_names[index]!r} states the unit {min(units)}, but is mapped as {name}. Map "
                "it with --column to a field in its own unit, or correct the header."
            )
    registers = [QUANTITIES[name].register for name in indices if name in QUANTITIES]
    if len(set(registers)) < len(registers):
        raise FileRejectedError("the file has the same register in two units. Remove one of the columns.")


def _group_indices(indexed_names: Iterable[tuple[int, str]]) -> dict[str, list[int]]:
    indices_by_name = defaultdict(list)
    for index, name in indexed_names:
        indices_by_name[normalize_column_name(name)].append(index)
    return dict(indices_by_name)


def _find_indices(
    aliases_by_field: Mapping[str, str], indices_by_name: dict[str, list[int]]
) -> dict[str, int]:
    indices = {}
    for field_name, aliases in aliases_by_field.items():
        names = set(map(normalize_column_name, aliases.split("|")))
        matching_indices = sorted(index for name in names for index in indices_by_name.get(name, ()))
        if len(matching_indices) > 1:
            raise FileRejectedError(
                f"columns {matching_indices[0] + 1} and {matching_indices[1] + 1} both match {field_name}. "
                "Rename one of them."
            )
        if matching_indices:
            indices[field_name] = matching_indices[0]
    return indices
