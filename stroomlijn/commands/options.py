"""Options and settings that several commands share."""

import unicodedata
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, override

import click

from stroomlijn.events.schemas import USAGE_TOPIC
from stroomlijn.metering.meter_ids import InvalidMeterIdError, is_normal_id, normalize_meter_id

if TYPE_CHECKING:
    from stroomlijn.core.config import Settings

base_format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    help="Output format of the rows.",
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def format_option(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--format`, and `--json` as an alias of `--format json`, to `command` as `output_format`."""

    @base_format_option
    @json_option
    @wraps(command)
    def invoke_command(*arguments: Any, output_format: str, as_json: bool, **options: Any) -> None:
        command(*arguments, output_format="json" if as_json else output_format, **options)

    return invoke_command


class EventFieldType(click.ParamType):
    """An option value that is normalised and validated as the usage event's text field `field_name`."""

    name = "text"

    def __init__(self, field_name: str) -> None:
        self._field_name = field_name
        self._max_length = next(field.max_length for field in USAGE_TOPIC.fields if field.name == field_name)

    @override
    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if self._field_name == "meter_id":
            try:
                return normalize_meter_id(value)
            except InvalidMeterIdError as error:
                self.fail(f"the meter id {error}.")
        text = unicodedata.normalize("NFC", value.strip())
        if not 0 < len(text) <= self._max_length or not text.isprintable():
            self.fail(f"expected 1 to {self._max_length} printable characters on one line.")
        return text


class StoredMeterIdType(EventFieldType):
    """A meter id that is normalised, unless a meter is stored under exactly the given text."""

    def __init__(self) -> None:
        super().__init__("meter_id")

    @override
    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not is_normal_id(value):
            from warehouse.stored_meter_ids import fetch_equivalent_ids

            if value in fetch_equivalent_ids(get_settings(), [value]):
                return value
        return super().convert(value, param, ctx)


def get_settings() -> Settings:
    """Load the settings. The import is deferred, because pydantic would slow down `--help`."""
    from stroomlijn.core.config import load_settings

    return load_settings()
