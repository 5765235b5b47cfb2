"""The dashboard model: filters, and sections of cards. It is the only input of both renderers."""

import re
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

# Metabase's grid.
GRID_COLUMN_COUNT = 24
# How many regions a map shows when it has no boundaries.
RANKED_REGION_COUNT = 15
VARIABLE_PATTERN = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_INCLUDE_PATTERN = re.compile(r'\{%\s*include\s+"(\w+)\.sql"\s*%\}')

AccessLevel = Literal["shared", "meters"]
FilterValue = str | int | float | date
Slug = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,62}$")]
Title = Annotated[str, Field(min_length=1, max_length=200)]


def _read_sql(name: object, info: ValidationInfo) -> str:
    directory = (info.context or {})["directory"]
    return _INCLUDE_PATTERN.sub(
        lambda match: _read_file(directory, match[1]) + "\n", _read_file(directory, name)
    )


def _read_file(directory: Path, name: object) -> str:
    sql_path = directory / f"{name}.sql"
    if not sql_path.is_file():
        raise ValueError(f"{sql_path} does not exist")
    text = sql_path.read_text(encoding="utf-8-sig").strip().removesuffix(";")
    if "[[" in text:
        raise ValueError(f"Metabase would read [[ in {sql_path.name} as an optional clause: write [ [")
    return VARIABLE_PATTERN.sub(r"{{\1}}", text)


# In YAML, the stem of an SQL file in the same directory. Validation replaces it with the file's text.
SqlText = Annotated[str, BeforeValidator(_read_sql)]


def find_variables(sql: str) -> list[str]:
    """Return the distinct `{{variable}}` names in `sql`, in order of appearance."""
    return list(dict.fromkeys(VARIABLE_PATTERN.findall(sql)))


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Filter(_StrictModel):
    name: Slug
    title: Title
    # The type of this value determines the filter's type: text, number or date.
    default: Annotated[str, Field(min_length=1, strict=True)] | int | float | date
    # A query with a text column `choice`. Without one, the viewer types a value.
    choices: SqlText | None = None

    @property
    def type(self) -> Literal["text", "number", "date"]:
        if isinstance(self.default, str):
            return "text"
        return "date" if isinstance(self.default, date) else "number"


class Card(_StrictModel):
    name: Slug
    title: Title
    type: Literal["number", "line", "bar", "table", "map"]
    query: SqlText
    width: int = Field(default=12, ge=3, le=GRID_COLUMN_COUNT)
    description: str = ""
    # Shown when there is nothing to draw, in place of the section's text.
    empty: str = ""
    # Result columns. A map's `x` names the region, and its query also gives `region_code`.
    value: str = "value"
    x: str = ""
    series: str = ""
    unit: str = ""
    x_title: str = ""
    horizontal: bool = False
    stacked: bool = True
    regions: Literal["province", "municipality"] = "municipality"
    # A query whose first value, if any, is appended to the title.
    caveat: SqlText | None = None

    @model_validator(mode="before")
    @classmethod
    def _set_default_query(cls, fields: object) -> object:
        return {"query": fields.get("name")} | fields if isinstance(fields, dict) else fields

    @model_validator(mode="after")
    def _validate_axes(self) -> Self:
        if self.type in ("line", "bar", "map") and not (self.x and self.unit):
            raise ValueError(f"a {self.type} card needs `x` and `unit`")
        return self

    @property
    def required_columns(self) -> list[str]:
        """The columns that `query` must return."""
        if self.type == "table":
            return []
        code = "region_code" if self.type == "map" else ""
        return [name for name in (code, self.x, self.series, self.value) if name]

    def to_ranked_bar_card(self) -> Self:
        """Return the horizontal bar card that replaces a map without boundaries."""
        return self.model_copy(update={"type": "bar", "horizontal": True})


class Section(_StrictModel):
    title: Title
    description: str = ""
    # `meters` for cards that read rows of single connections, which the shared role cannot.
    access: AccessLevel = "shared"
    # Shown on a card whose query returns no rows.
    empty: str = ""
    cards: list[Card] = Field(min_length=1)

    def split_into_rows(self) -> list[list[Card]]:
        """Wrap `cards` into rows of at most GRID_COLUMN_COUNT columns."""
        rows: list[list[Card]] = [[]]
        for card in self.cards:
            if sum(previous_card.width for previous_card in rows[-1]) + card.width > GRID_COLUMN_COUNT:
                rows.append([])
            rows[-1].append(card)
        return rows


class Dashboard(_StrictModel):
    name: Slug
    title: Title
    description: str = ""
    credit: str = ""
    refresh_seconds: int = Field(default=60, ge=1)
    filters: list[Filter] = []
    sections: list[Section] = Field(min_length=1)

    @model_validator(mode="after")
    def _validate_names(self) -> Self:
        filter_names = [dashboard_filter.name for dashboard_filter in self.filters]
        for names in (filter_names, [card.name for _, card in self.get_section_card_pairs()]):
            if duplicates := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"the name {duplicates[0]} is used twice")
        for _, card in self.get_section_card_pairs():
            if unknown := [name for name in find_variables(card.query) if name not in filter_names]:
                raise ValueError(f"card {card.name} uses {{{{{unknown[0]}}}}}, which is not a filter")
        parameterless_queries = [dashboard_filter.choices for dashboard_filter in self.filters] + [
            card.caveat for _, card in self.get_section_card_pairs()
        ]
        if any(find_variables(sql) for sql in parameterless_queries if sql):
            raise ValueError("the query of `choices` or `caveat` cannot use a filter")
        return self

    def get_section_card_pairs(self) -> Iterator[tuple[Section, Card]]:
        return ((section, card) for section in self.sections for card in section.cards)

    def get_used_filters(self, sections: list[Section]) -> list[Filter]:
        used_names = {
            name for section in sections for card in section.cards for name in find_variables(card.query)
        }
        return [dashboard_filter for dashboard_filter in self.filters if dashboard_filter.name in used_names]

    @property
    def default_filter_values(self) -> dict[str, FilterValue]:
        return {dashboard_filter.name: dashboard_filter.default for dashboard_filter in self.filters}
