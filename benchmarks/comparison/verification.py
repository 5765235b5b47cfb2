"""Verify an engine's tables against the expected values, for the part of the topic that it consumed."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from benchmarks.comparison.engines import Engine
from benchmarks.comparison.infrastructure import Workload
from stroomlijn.events.schemas import REGISTER_FIELDS
from stroomlijn.loadtest.message_generator import MessageGenerator
from stroomlijn.loadtest.verification import count_mismatched_areas, fetch_usage_by_area
from warehouse.db.connection import Cursor, fetch_value
from warehouse.db.csv_copy import read_frame


@dataclass(frozen=True)
class VerificationResult:
    """The field names are keys of the `--json` report."""

    landed: int
    lost: int
    doubled: int
    raw_values_right: bool
    wrong_municipalities: int

    @property
    def has_passed(self) -> bool:
        return self.raw_values_right and not (self.lost or self.doubled or self.wrong_municipalities)


class OutputVerifier:
    def __init__(self, workload: Workload, generators: list[MessageGenerator]) -> None:
        self._workload = workload
        fleet, meter_indices, timestamps = workload.fleet, [], []
        for generator in generators:
            for partition, message_count in enumerate(
                generator.count_full_messages(generator.schedule.reading_count)
            ):
                reading_indices = np.arange(message_count * workload.readings_per_message)
                meter_indices.append(
                    fleet.partition_start_indices[partition]
                    + reading_indices % max(1, fleet.partition_sizes[partition])
                )
                timestamps.append(generator.compute_read_at_us(partition, reading_indices))
        # One element per reading sent.
        self._register_sums = np.concatenate(
            [
                fleet.compute_register_values(*part).sum(axis=0)
                for part in zip(meter_indices, timestamps, strict=True)
            ]
        )
        self._meter_indices, self._read_at_us = np.concatenate(meter_indices), np.concatenate(timestamps)

    def verify_output(self, cursor: Cursor, engine: Engine, is_drained: bool) -> VerificationResult:
        """Verify `engine`'s tables. Unless `is_drained`, expect readings up to each meter's last row."""
        fleet, expected_totals, table = (
            self._workload.fleet,
            self._workload.expected_totals,
            engine.readings_table,
        )
        query = f"""
            select meter_id, count(*), (extract(epoch from max(read_at)) * 1e6)::bigint,
                sum({" + ".join(REGISTER_FIELDS)})
            from {table} group by meter_id
        """
        schema = {"meter_id": pl.String, **dict.fromkeys(("readings", "last_us", "sum"), pl.Int64)}
        committed = read_frame(cursor, query, schema)
        actual = (
            fleet.meter_ids.to_frame().join(committed, "meter_id", "left", maintain_order="left").fill_null(0)
        )
        last_us = expected_totals.last_read_at_us if is_drained else actual["last_us"].to_numpy()
        is_expected = self._read_at_us <= last_us[self._meter_indices]

        row_count = distinct_count = int(committed["readings"].sum())
        is_sum_equal = int(committed["sum"].cast(pl.Int128).sum()) == int(
            self._register_sums[is_expected].sum()
        )
        are_counts_equal = (
            np.bincount(self._meter_indices[is_expected], minlength=len(fleet))
            == actual["readings"].to_numpy()
        ).all()
        if not (is_sum_equal and are_counts_equal):
            # This query is slow, so it runs only after a mismatch.
            distinct_count = fetch_value(cursor, f"select count(distinct (meter_id, read_at)) from {table}")
        expected_usage = fleet.compute_usage_by_area(expected_totals.first_read_at_us, last_us)
        wrong_area_count = count_mismatched_areas(
            fetch_usage_by_area(cursor, engine.totals_table), expected_usage, expected_usage
        )
        return VerificationResult(
            row_count,
            int(is_expected.sum()) - distinct_count,
            row_count - distinct_count,
            is_sum_equal,
            wrong_area_count,
        )
