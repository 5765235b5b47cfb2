"""The settings of one import."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from producers.files.layouts import Layout, load_layouts


@dataclass(frozen=True)
class ImportOptions:
    meter_id: str | None = None
    # The candidates, in the order in which they are tried.
    layouts: list[Layout] = field(default_factory=load_layouts)
    sheet_names: tuple[str, ...] = ()
    interval: str | None = None
    time_zone: str | None = None
    decimal_mark: str | None = None
    date_order: str | None = None
    encoding: str = "utf-8-sig"
    # Receives events and the name of their time column; returns those that the stream will not drop.
    drop_erased_events: Callable[[pl.DataFrame, str], pl.DataFrame] = lambda events, _: events
