"""The normal form of a meter id."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stroomlijn.metering.meter_ids import InvalidMeterIdError, normalize_meter_id


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("871687120000000011 ", "871687120000000011"),
        ("871687120000000028\r", "871687120000000028"),
        ("\ufeff \t871\u200b687\u200e\xa0\r\n", "871687"),
        ("Hof\xa012", "Hof 12"),
        ("cafe\u200b\u0301", "caf\xe9"),
        (" " + "x" * 64 + " ", "x" * 64),
        ("Meter  A", "Meter  A"),
    ],
)
def test_visually_identical_ids_have_one_normal_form(text, expected):
    assert normalize_meter_id(text) == expected


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        (" \u200b\r", "is empty"),
        ("x" * 65, "is longer than 64 characters"),
        ("871\t687", r"contains the control character U\+0009"),
        ("871\x00", r"contains the control character U\+0000"),
        ("871\udcff", "is not valid Unicode"),
    ],
)
def test_invalid_id_is_rejected_with_the_reason(text, expected_error):
    with pytest.raises(InvalidMeterIdError, match=expected_error):
        normalize_meter_id(text)


@given(st.text(" \xa0\u200b\ufeff\u0301\u0323\u2000ea8", max_size=8))
def test_normalization_is_idempotent(padding):
    meter_id = normalize_meter_id(f"{padding}m{padding}")
    assert normalize_meter_id(meter_id) == meter_id
