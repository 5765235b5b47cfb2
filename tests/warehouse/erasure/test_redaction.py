import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from warehouse.erasure.redaction import PayloadRedactor

CUTOFF, NOW = datetime(2026, 6, 1, tzinfo=UTC), datetime(2026, 9, 1, tzinfo=UTC)
EAN = "871687120000000011"
REDACTOR = PayloadRedactor({"17": CUTOFF, "Café 3": CUTOFF, EAN: CUTOFF})


def redact_payload(payload, redactor=REDACTOR):
    return redactor.redact_dead_letter(payload, "invalid", NOW).payload


@pytest.mark.parametrize(
    ("payload", "is_certain"),
    [
        pytest.param(
            b'{"meter_id":"17","read_at":"2026-05-31T23:59:59Z","gas_dm3":-1}', True, id="with timestamp"
        ),
        pytest.param(b'{"meter_id": 17, "read_at": "2026-05-01T00:00:00Z"}', True, id="id as a number"),
        pytest.param(b'{"meter_id":"17","read_at":"2026-06-01T01:00:00"}', True, id="Dutch time"),
        pytest.param(b'{"meter_id":"Caf\\u00e9 3","read_at":"yesterday"}', False, id="escaped"),
        pytest.param(b'{"meter_id":"17","read_at":"2099-01-01T00:00:00Z"}', False, id="future timestamp"),
        pytest.param(b'{"meter_id":"17","import_t1_w', False, id="truncated"),
        pytest.param("Café 3;2026-05-01;1200".encode(), False, id="CSV"),
        pytest.param('{"meter_id":"17"}'.encode("utf-16"), False, id="UTF-16"),
        pytest.param('{"meter_id":"Café 3"}'.encode("utf-16-be"), False, id="UTF-16 outside ASCII"),
        pytest.param('{"meter_id":"Café 3"}'.encode("cp1252"), False, id="cp1252"),
        pytest.param(b'{"meter_id":"\\u0031\\u200b7\\r"}', False, id="not normalised"),
        pytest.param(b'{"meter_id":"17 ","serial":"\xff"}', False, id="not UTF-8"),
        pytest.param(b"\0\0\0\0\x07$" + EAN.encode() + b"7\x80", False, id="Avro"),
        pytest.param(b'{"meter_id":null,"ean_%s":1}' % EAN.encode(), False, id="EAN in a field name"),
        pytest.param(b'{"meter_id":\n"17",\n"gas_dm3":-1}', False, id="id on the next line"),
        pytest.param(
            json.dumps({"gas_dm3": -1, "meter_id": "17"}, indent=2).encode(), False, id="multi-line"
        ),
    ],
)
def test_payload_that_may_contain_erased_history_is_removed(payload, is_certain):
    redaction = REDACTOR.redact_dead_letter(payload, "invalid", NOW)
    assert (redaction.payload, redaction.is_certain) == (b"", is_certain)


@pytest.mark.parametrize(
    "payload",
    [
        pytest.param(b'{"meter_id":"17","read_at":"2026-06-01T00:00:00Z","gas_dm3":-1}', id="next occupant"),
        pytest.param(b'{"meter_id":"170","gas_dm3":17}', id="another meter's value"),
        pytest.param(b"A-17;170;117", id="part of another word"),
    ],
)
def test_payload_without_erased_history_is_retained(payload):
    assert redact_payload(payload) == payload


def test_adjacent_line_of_another_meter_is_retained():
    assert redact_payload(b'{"meter_id":"17"}\n{"meter_id":"18"}') == b'{"meter_id":"18"}'


def test_erasing_a_padded_id_retains_the_dead_letters_of_its_normal_form():
    payload = b'{"meter_id":"%s\\r"}\n{"meter_id":"%s"}' % (EAN.encode(), EAN.encode())
    assert redact_payload(payload, PayloadRedactor({f"{EAN}\r": CUTOFF})) == payload.split(b"\n")[1]


def test_id_is_removed_from_the_reason_of_a_partly_retained_dead_letter():
    redaction = REDACTOR.redact_dead_letter(b'{"meter_id":17\n}', "meter_id must be text, not 17", NOW)
    assert (redaction.payload, redaction.reason) == (b"}", "invalid, for a reason that named an erased meter")


@given(st.binary(), st.text(min_size=1, max_size=64).map(str.strip).filter(bool), st.booleans())
def test_any_meter_id_is_redacted_after_any_prefix(prefix, meter_id, is_ascii):
    event = json.dumps({"meter_id": meter_id}, ensure_ascii=is_ascii).encode()
    assert event not in redact_payload(prefix + b"\n" + event, PayloadRedactor({meter_id: CUTOFF}))
