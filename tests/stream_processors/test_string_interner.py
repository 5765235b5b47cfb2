import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from stream_processors.string_interner import StringInterner


@given(st.lists(st.lists(st.text("ab€", max_size=3) | st.text(min_size=13, max_size=64)), max_size=40))
def test_ids_are_assigned_in_order_of_first_occurrence(batches):
    interner, expected_ids = StringInterner(), {}
    for batch in batches:
        string_ids = interner.assign_ids(pl.Series(batch, dtype=pl.String))
        assert string_ids.tolist() == [expected_ids.setdefault(text, len(expected_ids)) for text in batch]
        assert interner.get_strings(string_ids).to_list() == batch
    assert len(interner) == len(expected_ids)


def test_ids_are_stable_when_the_table_is_resized():
    interner, strings = StringInterner(), pl.Series([f"8716871200{index:08}" for index in range(50_000)])
    for end in range(1000, 50_001, 1000):
        assert interner.assign_ids(strings[:end]).tolist() == list(range(end))
    assert interner.get_strings(interner.assign_ids(strings.reverse())).equals(strings.reverse())
