"""The comparison's output verification detects lost readings, duplicates and wrong totals."""

import io
from dataclasses import replace
from types import SimpleNamespace

import polars as pl
import pytest

from benchmarks.comparison.engines import PeerEngine
from benchmarks.comparison.environments import PEERS_DIRECTORY
from benchmarks.comparison.verification import OutputVerifier, VerificationResult
from stroomlijn.loadtest.constant_rate_meters import ConstantRateFleet
from stroomlijn.loadtest.message_generator import ExpectedTotals, MessageGenerator
from stroomlijn.loadtest.schedule import RateSchedule
from warehouse.db.connection import open_transaction
from warehouse.db.csv_copy import copy_frame

INSERT_TOTALS = """
insert into peer.area_totals
select 'GM' || substr(meter_id, 5, 4), now(), sum(import_wh), sum(export_wh), sum(gas_dm3), 0
from (
    select
        meter_id,
        max(import_t1_wh + import_t2_wh) - min(import_t1_wh + import_t2_wh) as import_wh,
        max(export_t1_wh + export_t2_wh) - min(export_t1_wh + export_t2_wh) as export_wh,
        max(gas_dm3) - min(gas_dm3) as gas_dm3
    from peer.readings group by 1
) as meters
group by 1
"""
# One meter, read at each whole hour from 09:00 to 18:00.
READ_HOUR = "extract(hour from read_at)"
VALID_RESULT = VerificationResult(landed=10, lost=0, doubled=0, raw_values_right=True, wrong_municipalities=0)
DELETE_READING = f"delete from peer.readings where {READ_HOUR} = 12;"
DUPLICATE_READING = f"insert into peer.readings select * from peer.readings where {READ_HOUR} = 13;"
DELETE_LAST_READINGS = f"delete from peer.readings where {READ_HOUR} > 15;"


@pytest.mark.parametrize(
    ("statements", "is_drained", "differences"),
    [
        (INSERT_TOTALS, True, {}),
        (DELETE_LAST_READINGS + INSERT_TOTALS, False, {"landed": 7}),
        (
            DELETE_LAST_READINGS + INSERT_TOTALS,
            True,
            {"landed": 7, "lost": 3, "raw_values_right": False, "wrong_municipalities": 1},
        ),
        (
            DELETE_READING + DUPLICATE_READING + INSERT_TOTALS,
            False,
            {"lost": 1, "doubled": 1, "raw_values_right": False},
        ),
        (
            INSERT_TOTALS + "; update peer.area_totals set gas_dm3 = gas_dm3 - 1",
            True,
            {"wrong_municipalities": 1},
        ),
    ],
    ids=["valid", "stopped early", "lost its tail", "one lost and one doubled", "a total off by one"],
)
def test_verify_output_reports_each_discrepancy(warehouse, statements, is_drained, differences):
    fleet, expected_totals = ConstantRateFleet(1, 2), ExpectedTotals(1)
    generator = MessageGenerator(fleet, RateSchedule(1 / 3600, 36_000), 1, 1_800_000_000)
    [block] = generator.generate_blocks(expected_totals.last_read_at_us)
    expected_totals.add_block(block, len(block.meter_indices))
    verifier = OutputVerifier(
        SimpleNamespace(fleet=fleet, expected_totals=expected_totals, readings_per_message=1), [generator]
    )
    with open_transaction(warehouse.settings) as cursor:
        cursor.execute((PEERS_DIRECTORY / "tables.sql").read_text())
        copy_frame(cursor, "peer.readings", pl.read_ndjson(io.BytesIO(b"\n".join(block.payloads))))
        cursor.execute(statements)
        result = verifier.verify_output(cursor, PeerEngine, is_drained)
    assert result == replace(VALID_RESULT, **differences)
    assert result.has_passed == (set(differences) <= {"landed"})
