import pytest
from hypothesis import given
from hypothesis import strategies as st

from stroomlijn.metering.ean import describe_ean_error

VALID_EAN = "871687120000000011"


@pytest.mark.parametrize("meter_id", [VALID_EAN, "541448800000000000", "home", "007", "E0045003866355817"])
def test_a_valid_ean_or_another_name_has_no_error(meter_id):
    assert describe_ean_error(meter_id) is None


@pytest.mark.parametrize(
    ("meter_id", "problem"),
    [(VALID_EAN[1:], "17 digits"), (VALID_EAN + "1", "19 digits"), ("8716871 2000000001 1", "separators")],
)
def test_a_malformed_ean_is_described(meter_id, problem):
    assert problem in describe_ean_error(meter_id)


@given(st.integers(0, 17), st.integers(1, 9))
def test_any_single_wrong_digit_fails_the_check_digit(index, increment):
    wrong_digit = (int(VALID_EAN[index]) + increment) % 10
    assert "check digit" in describe_ean_error(f"{VALID_EAN[:index]}{wrong_digit}{VALID_EAN[index + 1 :]}")
