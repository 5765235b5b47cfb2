"""The messages on `cbs.observations`.

A replay of one table is a `start`, then `measures`, `codes` and `rows` as parts numbered from 1, then an
`end`. Only the `end` makes it a release. Replays may be interleaved, and a repeated part is ignored.
"""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.encoding import MAX_MESSAGE_BYTES

TABLE_ID_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}\Z"
# StatLine's widest tables have a few thousand topics.
MAX_MEASURES = 20_000

TableId = Annotated[str, Meta(pattern=TABLE_ID_PATTERN)]
AwareTimestamp = Annotated[datetime, Meta(tz=True)]
Identifier = Annotated[str, Meta(min_length=1, max_length=256)]


class Dimension(Struct, frozen=True):
    key: Identifier
    kind: Literal["period", "region", "category"]
    title: str | None = None


class Measure(Struct, omit_defaults=True):
    key: Identifier
    is_text: bool = False
    title: str | None = None
    unit: str | None = None
    # The titles of the enclosing topic groups, outermost first.
    topic_path: list[str] = []
    description: str | None = None


class Code(Struct, omit_defaults=True):
    code: Identifier
    title: str | None = None
    # For a period code: Voorlopig, NaderVoorlopig or Definitief.
    status: str | None = None
    group_path: list[str] = []
    description: str | None = None


class Release(Struct):
    table_id: TableId
    modified_at: AwareTimestamp
    metadata_modified_at: AwareTimestamp
    dimensions: list[Dimension]
    row_count: Annotated[int, Meta(ge=1)]
    measure_count: Annotated[int, Meta(ge=1, le=MAX_MEASURES)]
    # A hash of the contents, so that a release that is replayed twice is stored once.
    digest: Identifier
    title: str | None = None
    is_stand_in: bool = False
    # The number of measures in the table's metadata. It exceeds `measure_count` in a selection of columns.
    declared_measure_count: int | None = None


class Boundary(Struct):
    region_code: Annotated[str, Meta(pattern=r"^(PV[0-9]{2}|GM[0-9]{4})\Z")]
    region_name: str | None
    geometry: dict[str, Any]


class _Message(Struct, tag_field="type", tag=str.lower):
    pass


class Start(_Message):
    replay_id: Identifier
    release: Release
    # The first and last year that the live tables show of this replay.
    years: tuple[int, int] | None = None


class Part(_Message):
    replay_id: Identifier
    part: int


class Measures(Part):
    measures: list[Measure]


class Codes(Part):
    dimension_key: Identifier
    codes: list[Code]


class Rows(Part):
    # One list per dimension and measure, by key. All lists have the same length.
    columns: dict[str, list[float | str | None]]


class End(Part):
    pass


class Check(_Message):
    """Records that the table's source responded, with or without a new release."""

    table_id: TableId
    checked_at: AwareTimestamp


class Boundaries(_Message):
    boundaries: list[Boundary]
    # All region codes in the source file. Stored regions of the same level that it lacks are deleted.
    all_codes: list[str]


CbsMessage = Start | Measures | Codes | Rows | End | Check | Boundaries

encode_json = msgspec.json.encode
decode_message = msgspec.json.Decoder(CbsMessage).decode


def encode_in_chunks(
    items: Any, build_message: Callable[[Any], CbsMessage], max_item_count: int
) -> Iterator[bytes]:
    """Yield the encoded `build_message(chunk)` for chunks of up to `max_item_count` of `items`.

    A chunk whose message exceeds MAX_MESSAGE_BYTES is halved. Raise StroomlijnError if a single item does.
    """
    for start in range(0, len(items), max_item_count):
        chunk = items[start : start + max_item_count]
        if len(message := encode_json(build_message(chunk))) <= MAX_MESSAGE_BYTES:
            yield message
        elif len(chunk) > 1:
            yield from encode_in_chunks(chunk, build_message, (len(chunk) + 1) // 2)
        else:
            raise StroomlijnError(
                f"One row, code or boundary encodes to {len(message):,} bytes, but the message size limit is "
                f"{MAX_MESSAGE_BYTES:,}: shorten it, or use generalised boundaries."
            )
