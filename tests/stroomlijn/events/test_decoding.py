import json
import random
from collections import Counter
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stroomlijn.events import decoding, line_parser
from stroomlijn.events.arrays import to_epoch_us
from stroomlijn.events.encoding import MAX_MESSAGE_BYTES, encode_events, split_message
from stroomlijn.events.json_scanner import scan_messages
from stroomlijn.events.message_buffer import MessageBuffer
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTER_FIELDS, REGISTRY_TOPIC, USAGE_TOPIC
from stroomlijn.events.validation import InvalidEventError, parse_event
from stroomlijn.metering.meter_ids import is_normal_id

NOW = datetime(2027, 1, 2, 12, tzinfo=UTC)
MAX_TIMESTAMP = NOW + timedelta(days=1)


def decode_messages(topic, messages, now):
    return decoding.decode_events(topic, MessageBuffer.from_chunks(messages), now)


def build_line(meter_id='"m"', read_at='"2027-01-02T10:15:00Z"', **fields):
    """Encode a reading whose field values are provided as JSON text."""
    pairs = {"meter_id": meter_id, "read_at": read_at, **fields}
    return ("{" + ",".join(f'"{name}":{value}' for name, value in pairs.items()) + "}").encode()


PRECEDING_LINE, FOLLOWING_LINE = build_line('"before"', gas_dm3=1), build_line('"after"', gas_dm3=2)


def get_meter_ids(decoded):
    return decoded.events["meter_id"].to_list()


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"garbage", "not JSON"),
        (build_line(gas_dm3=1)[:-1], "not JSON"),
        (build_line(gas_dm3=1) + build_line(gas_dm3=2), "not JSON: Extra data"),
        (b'{"meter_id":"m","note":', "not JSON"),
        (b"[" + build_line() + b"]", "this is an array"),
        (b"17", "an event is a JSON object"),
        (b"{}", "meter_id is missing"),
        (build_line('" "'), "meter_id is missing"),
        (build_line("871687120000000011"), "meter_id must be text in quotes"),
        (build_line(f'"{"x" * 65}"'), "meter_id is longer than 64 characters"),
        (build_line(r'"a\u0000b"'), "meter_id contains the control character U+0000"),
        (build_line(r'"\u200b"'), "meter_id is empty"),
        (build_line(serial=r'"a\u0000b"'), "no NUL"),
        (build_line(r'"\ud800"'), "meter_id is not valid Unicode"),
        (build_line(serial=r'"\ud800"'), "Unicode text"),
        (build_line(), "no known quantity"),
        (build_line(gas_dm3="null", serial='"E1"'), "no known quantity"),
        (build_line(import_w=300, production_wh=5), "no known quantity"),
        (b"\0\0\0\0\x07\x02m\x80", "Avro"),
        (build_line('"a\0b"'), "not JSON"),
        (build_line().replace(b'"m"', b'"\xff"'), "not UTF-8"),
        (build_line(gas_dm3="1.5"), "gas_dm3 must be a whole number"),
        (build_line(gas_dm3="-1"), "not -1"),
        (build_line(gas_dm3='"12"'), 'not "12"'),
        (build_line(gas_dm3="true"), "not true"),
        (build_line(gas_dm3="007"), "not JSON"),
        (build_line(gas_dm3="NaN"), "NaN"),
        (build_line(gas_dm3=2**64 + 5), "whole number"),
        (build_line(gas_dm3="1e999999999"), "whole number"),
        (build_line(gas_dm3="1e-999999999"), "whole number"),
        (build_line(gas_dm3="1e99999999999999999999"), "exponent"),
        (build_line(gas_dm3="9" * 5000), "whole number"),
        (build_line(gas_dm3='1,"gas_dm3":2'), "gas_dm3 is given twice"),
        (build_line(read_at='"2027-01-02T10:15:00"'), "with an offset"),
        (build_line(read_at='"2026-02-29T10:15:00Z"'), "RFC 3339"),
        (build_line(read_at="1798884900"), "RFC 3339"),
        (build_line(read_at='"0001-01-01T00:00:00+01:00"'), "read_at must be"),
        (build_line(read_at='"2004-12-31T23:59:59Z"'), "from 2005 to a day ahead"),
        (build_line(read_at='"2027-01-03T12:00:01Z"'), "from 2005 to a day ahead"),
        (build_line(gas_read_at='"1970-01-01T00:00:00Z"'), "gas_read_at must be"),
        (build_line(note="[" * 1000 + "]" * 1000), "nested too deeply"),
        (build_line(note="[" * 5000 + "]" * 5000), "nested too deeply"),
        (build_line(note=f'"{"x" * 70_000}"'), "the limit is 65,536"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("is_packed", [False, True], ids=["separate", "packed"])
def test_invalid_event_is_rejected_without_affecting_adjacent_events(payload, reason, is_packed):
    messages = [PRECEDING_LINE, payload, FOLLOWING_LINE]
    decoded = decode_messages(READINGS_TOPIC, [b"\n".join(messages)] if is_packed else messages, NOW)
    assert get_meter_ids(decoded) == ["before", "after"]
    [rejection] = decoded.rejections
    assert (rejection.payload, rejection.message_index) == (payload, 0 if is_packed else 1)
    assert reason in rejection.reason


@pytest.mark.parametrize("blank_message", [b"", b"  ", b"\n\r\n"])
def test_an_empty_message_is_a_dead_letter(blank_message):
    decoded = decode_messages(READINGS_TOPIC, [PRECEDING_LINE, blank_message, FOLLOWING_LINE], NOW)
    assert get_meter_ids(decoded) == ["before", "after"]
    assert [(rejection.payload, rejection.reason) for rejection in decoded.rejections] == [
        (blank_message, "the message is empty")
    ]


@pytest.mark.parametrize(
    "payload",
    [
        build_line(gas_dm3=120),
        build_line(gas_dm3="120.0"),
        build_line(gas_dm3="1.2e2"),
        build_line(r'"\u006d"', gas_dm3=120),
        build_line(read_at='"2027-01-02T11:15:00+01:00"', gas_dm3=120),
        build_line(read_at='"2027-01-01T23:45:00.000000000-10:30"', gas_dm3=120),
        build_line(read_at='"2027-01-02t10:15:00z"', gas_dm3=120),
        build_line(gas_dm3=120, import_t1_wh="null", serial='""', volts=-230.5, tags='{"gas_dm3":[1]}'),
        b"\xef\xbb\xbf" + build_line(gas_dm3=120) + b"\r\n\r\n",
        json.dumps(json.loads(build_line(gas_dm3=120)), sort_keys=True).encode(),
        build_line('"m "', gas_dm3=120),
        build_line('" m"', gas_dm3=120),
        build_line(r'"m\r"', gas_dm3=120),
        build_line('"\ufeffm\xa0"', gas_dm3=120),
    ],
)
def test_equivalent_encodings_decode_to_the_same_reading(payload):
    decoded = decode_messages(READINGS_TOPIC, [PRECEDING_LINE, payload + b"\n" + FOLLOWING_LINE], NOW)
    assert not decoded.rejections
    assert get_meter_ids(decoded) == ["before", "m", "after"]
    present_fields = {
        name: value for name, value in decoded.events.row(1, named=True).items() if value is not None
    }
    assert present_fields == {
        "meter_id": "m",
        "read_at": datetime(2027, 1, 2, 10, 15, tzinfo=UTC),
        "gas_dm3": 120,
    }
    assert decoded.message_indices.tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    "payload",
    [
        json.dumps(json.loads(build_line(gas_dm3=120)), indent=2).encode(),
        b"\xef\xbb\xbf\r\n" + build_line(gas_dm3=120).replace(b",", b",\r\n\t") + b"\r\n",
        build_line(gas_dm3=120, previous="\n" + build_line('"inner"', gas_dm3=1).decode() + "\n"),
    ],
)
def test_message_of_one_multiline_object_is_one_event(payload):
    decoded = decode_messages(READINGS_TOPIC, [PRECEDING_LINE, payload, payload, FOLLOWING_LINE], NOW)
    assert not decoded.rejections
    assert decoded.events["meter_id", "gas_dm3"].rows() == [
        ("before", 1),
        ("m", 120),
        ("m", 120),
        ("after", 2),
    ]
    assert decoded.message_indices.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("event_count", [2, 2000])
def test_multiline_array_is_one_dead_letter_and_none_of_its_elements_counts(event_count):
    payload = b"[\n" + b",\n".join([PRECEDING_LINE] * event_count) + b"\n]"
    decoded = decode_messages(READINGS_TOPIC, [payload, FOLLOWING_LINE], NOW)
    assert get_meter_ids(decoded) == ["after"]
    assert [rejection.payload for rejection in decoded.rejections] == [payload]


def test_multiline_object_among_other_events_is_one_dead_letter():
    payload = json.dumps(json.loads(build_line(gas_dm3=120)), indent=2).encode()
    decoded = decode_messages(READINGS_TOPIC, [payload + b"\n\n" + FOLLOWING_LINE], NOW)
    assert get_meter_ids(decoded) == ["after"]
    assert [(rejection.payload, rejection.reason) for rejection in decoded.rejections] == [
        (payload, "a value that spans several lines must be alone in its message")
    ]


@pytest.mark.parametrize("schema_id", [0, 1, 10, 0x7B, 0x0A0A, 100_001, 0x0A7B0A0A])
def test_schema_registry_framing_is_stripped_from_json_only(schema_id):
    header = b"\0" + schema_id.to_bytes(4)
    pretty_payload = json.dumps(json.loads(FOLLOWING_LINE), indent=2).encode()
    values = [
        header + PRECEDING_LINE,
        PRECEDING_LINE,
        header + b"\x02m",
        header + pretty_payload,
        b"\0",
        b"x",
    ]
    assert list(MessageBuffer.from_chunks([*values, header + b"{}", header]).strip_framing()) == [
        *(PRECEDING_LINE, PRECEDING_LINE, header + b"\x02m", pretty_payload, b"\0", b"x", b"{}", header)
    ]


@pytest.mark.parametrize(
    "invalid_line",
    [b"{", b"17", build_line(gas_dm3=-1), build_line(gas_dm3=1, export_t1_kwh=1)],
    ids=["malformed", "no object", "invalid value", "near miss"],
)
def test_excess_invalid_lines_are_one_dead_letter_and_valid_events_still_count(invalid_line):
    lines = [
        PRECEDING_LINE,
        *[invalid_line] * 5003,
        build_line('"é"', gas_dm3=1),
        invalid_line,
        FOLLOWING_LINE,
    ]
    decoded = decode_messages(READINGS_TOPIC, [b"\n".join([*lines, invalid_line]), invalid_line], NOW)
    assert get_meter_ids(decoded) == ["before", "é", "after"]
    assert [(rejection.message_index, rejection.payload) for rejection in decoded.rejections] == [
        *[(0, invalid_line)] * 5000,
        (0, b"\n".join([invalid_line] * 5)),
        (1, invalid_line),
    ]
    assert "over 5,000 invalid lines" in decoded.rejections[5000].reason


def test_lines_after_the_parsing_limit_are_retained_in_the_last_dead_letter(monkeypatch):
    monkeypatch.setattr(line_parser, "MAX_INVALID_LINES", 5002)
    lines = [build_line(gas_dm3=-1)] * 5002 + [build_line('"é"', gas_dm3=1)]
    decoded = decode_messages(READINGS_TOPIC, [b"\n".join([*lines, FOLLOWING_LINE])], NOW)
    assert get_meter_ids(decoded) == ["after"]
    assert decoded.rejections[-1].payload == b"\n".join(lines[5000:])


def test_excess_invalid_usage_intervals_are_one_dead_letter():
    timestamp = "2026-05-01T00:00:00Z"
    line = to_json({"meter_id": "m", "starts_at": timestamp, "ends_at": timestamp, "gas_dm3": 5, "note": 1})
    decoded = decode_messages(USAGE_TOPIC, [b"\n".join([line] * 5002)], NOW)
    assert [rejection.payload for rejection in decoded.rejections] == [*[line] * 5000, line + b"\n" + line]
    assert decoded.unknown_field_counts == {}


def test_unknown_fields_are_counted_once_for_each_accepted_event():
    lines = [
        *[build_line(gas_dm3=1, import_w=300)] * 3,
        build_line(gas_dm3=1, import_w='1,"import_w":2', voltage_l1_v=230.1),
        build_line(gas_dm3=1, voltage_l2_v=230.1),
        build_line(gas_dm3=1),
        build_line(gas_dm3=1, import_w=300, tags='{"inner":1}'),
        build_line(gas_dm3=-1, import_w=300),
        build_line(gas_dm3=1, import_w=300, export_t1_kwh=1),
    ]
    decoded = decode_messages(READINGS_TOPIC, [b"\n".join(lines)], NOW)
    assert decoded.unknown_field_counts == {"import_w": 5, "voltage_l1_v": 1, "voltage_l2_v": 1, "tags": 1}


def test_events_with_unknown_fields_stay_on_the_fast_path(monkeypatch):
    monkeypatch.delattr(line_parser, "parse_event")
    decoded = decode_messages(READINGS_TOPIC, [build_line(gas_dm3=1, import_w=300) + b"\n"] * 3, NOW)
    assert decoded.message_indices.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("note", "is_valid"),
    [
        ("[" * 999 + "]" * 999, True),
        ("[" + ",".join(["[]"] * 2000) + "]", True),
        ('"\\"' + "[" * 2000 + '"', True),
        ('["\\\\",' + "[" * 999 + "]" * 1000, False),
        ('["' + "]" * 2000 + '",' + "[" * 999 + "]" * 1000, False),
    ],
    ids=["at the limit", "wide", "in a string", "after an escaped backslash", "after brackets in a string"],
)
def test_nesting_depth_counts_only_brackets_outside_strings(note, is_valid):
    decoded = decode_messages(READINGS_TOPIC, [build_line(gas_dm3=1, note=note)], NOW)
    expected = [] if is_valid else ["the JSON is nested too deeply"]
    assert [rejection.reason for rejection in decoded.rejections] == expected


def test_a_value_never_spans_two_messages():
    decoded = decode_messages(READINGS_TOPIC, [build_line(note="1")[:-2], FOLLOWING_LINE, b"}"], NOW)
    assert get_meter_ids(decoded) == ["after"]
    assert [rejection.message_index for rejection in decoded.rejections] == [0, 2]


def test_malformed_pretty_printed_event_is_one_dead_letter():
    malformed_payload = json.dumps(json.loads(build_line(gas_dm3=1)), indent=2).encode()[:-2]
    decoded = decode_messages(READINGS_TOPIC, [malformed_payload + b"\n" + FOLLOWING_LINE], NOW)
    assert get_meter_ids(decoded) == ["after"]
    assert [rejection.payload for rejection in decoded.rejections] == [malformed_payload]


def test_usage_requires_a_valid_interval_and_an_edit_requires_a_reason():
    usage_event = {
        "meter_id": "m",
        "starts_at": "2026-05-01T00:00:00Z",
        "ends_at": "2026-05-02T00:00:00Z",
        "gas_dm3": 5,
    }
    overrides = [
        {"ends_at": usage_event["starts_at"]},
        {},
        {"starts_at": "2020-01-01T00:00:00Z"},
        {"edited_by": "analyst"},
    ]
    decoded = decode_messages(
        USAGE_TOPIC, [json.dumps(usage_event | override).encode() for override in overrides], NOW
    )
    assert decoded.message_indices.tolist() == [1]
    assert [rejection.reason for rejection in decoded.rejections] == [
        "ends_at must be after starts_at",
        "a span may last 400 days at most",
        "an edit needs a reason",
    ]


def test_each_registration_field_is_validated():
    registration = {
        "meter_id": "m",
        "municipality_code": "GM0363",
        "valid_from": "2026-05-01",
        "capacity_kw": 17.3,
    }
    overrides = [
        {"has_solar": True},
        {"municipality_code": "363"},
        {"capacity_kw": 0},
        {"valid_from": "1-5-2026"},
    ]
    decoded = decode_messages(
        REGISTRY_TOPIC, [json.dumps(registration | override).encode() for override in overrides], NOW
    )
    assert decoded.events.rows() == [("m", "GM0363", date(2026, 5, 1), None, True, 17.3)]
    assert [rejection.reason.split()[0] for rejection in decoded.rejections] == [
        "municipality_code",
        "capacity_kw",
        "valid_from",
    ]


timestamps = st.datetimes(
    datetime(2005, 1, 3),  # noqa: DTZ001
    datetime(2027, 1, 1),  # noqa: DTZ001
    timezones=st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes))),
)
texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=64).filter(str.strip)
plain_texts = st.text("abcXYZ019-_:{},", min_size=1, max_size=64)


def build_reading_strategy(text_strategy):
    optional_fields = {name: st.none() | st.integers(0, 10**15 - 1) for name in REGISTER_FIELDS}
    optional_fields |= {"gas_read_at": timestamps, "serial": text_strategy, "clock_fault": st.booleans()}
    required_fields = {"meter_id": text_strategy.filter(is_normal_id), "read_at": timestamps}
    readings = st.fixed_dictionaries(required_fields, optional=optional_fields)
    return readings.filter(lambda reading: any(reading.get(name) is not None for name in REGISTER_FIELDS))


def to_json(reading, **options):
    return json.dumps(reading, default=datetime.isoformat, **options).encode()


def to_row(reading):
    return tuple(reading.get(field.name) for field in READINGS_TOPIC.fields)


@given(st.lists(build_reading_strategy(texts | plain_texts), max_size=8), st.sampled_from([1, 3, 1000]))
def test_any_valid_reading_is_decoded_and_round_trips_through_the_encoder(readings, events_per_message):
    decoded = decode_messages(
        READINGS_TOPIC, [to_json(reading, ensure_ascii=False) for reading in readings], NOW
    )
    assert decoded.events.rows() == list(map(to_row, readings))
    assert decode_messages(
        READINGS_TOPIC, list(encode_events(READINGS_TOPIC, decoded.events, events_per_message)), NOW
    ).events.equals(decoded.events)


@given(build_reading_strategy(plain_texts), st.booleans())
def test_scanner_accepts_flat_ascii_readings(reading, sort_keys):
    messages = MessageBuffer.from_chunks([to_json(reading | {"volts": 230.1}, sort_keys=sort_keys)])
    assert scan_messages(READINGS_TOPIC, messages, 0, to_epoch_us(MAX_TIMESTAMP)).start_offsets.tolist() == [
        0
    ]


@settings(max_examples=150)
@given(build_reading_strategy(plain_texts), st.integers(0, 2**32))
def test_scanner_and_validator_agree_on_corrupted_lines(reading, seed):
    rng, valid_line = random.Random(seed), to_json(reading | {"x": -0.25, "y": "z"}, separators=(",", ":"))
    lines = []
    for _ in range(200):
        corrupted_line = bytearray(valid_line)
        for _ in range(rng.randint(1, 2)):
            offset = rng.randrange(len(corrupted_line))
            corrupted_line[offset : offset + rng.randint(0, 2)] = rng.choices(
                b'0123456789"\\{}[],:.-+eETZ nul\0\r\t\x7f\xff', k=rng.randint(0, 2)
            )
        lines.append(bytes(corrupted_line))
    expected, expected_counts = {}, Counter()
    for index, corrupted_line in enumerate(lines):
        with suppress(InvalidEventError):
            event = parse_event(READINGS_TOPIC, corrupted_line, MAX_TIMESTAMP)
            expected[index] = tuple(event.values)
            expected_counts.update(event.unknown_names)
    decoded = decode_messages(READINGS_TOPIC, lines, NOW)
    assert dict(zip(decoded.message_indices.tolist(), decoded.events.rows(), strict=True)) == expected
    assert decoded.unknown_field_counts == expected_counts
    assert {rejection.message_index for rejection in decoded.rejections} == set(range(len(lines))) - set(
        expected
    )


@given(
    st.lists(
        st.lists(st.binary(max_size=20) | st.sampled_from([b"\n", b"{", b"}", b'"', b"[", b"1"])).map(
            b"".join
        )
    )
)
def test_rejections_retain_every_non_whitespace_byte_of_invalid_messages(messages):
    decoded = decode_messages(READINGS_TOPIC, [PRECEDING_LINE, *messages, FOLLOWING_LINE], NOW)
    assert get_meter_ids(decoded) == ["before", "after"]
    assert b"".join(b"".join(rejection.payload for rejection in decoded.rejections).split()) == b"".join(
        b"".join(messages).split()
    )


def test_encoded_messages_do_not_exceed_max_message_bytes():
    events = pl.DataFrame({"meter_id": ["m"] * 20_000, "read_at": NOW, "gas_dm3": 1, "serial": "s" * 128})
    messages = list(encode_events(READINGS_TOPIC, events, events_per_message=20_000))
    assert max(map(len, messages)) <= MAX_MESSAGE_BYTES
    assert len(decode_messages(READINGS_TOPIC, messages, NOW).events) == 20_000


def test_large_payload_is_split_between_lines_unless_one_line_is_too_long():
    line = b"x" * 399_999 + b"\n"
    assert split_message(line * 5) == [line * 2, line * 2, line]
    assert split_message(b"") == [b""]
    assert split_message(line + b"x" * 900_001) == []
