"""Meters whose registers increase at a constant rate, so that expected usage is one subtraction per meter."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from stroomlijn.events.arrays import Int64Array
from stroomlijn.events.partitioning import compute_partitions
from stroomlijn.events.schemas import REGISTER_FIELDS

MUNICIPALITY_COUNT = 342
_INSTALLED_AT_US = int(datetime(2025, 1, 1, tzinfo=UTC).timestamp()) * 1_000_000
_HOUR_US = 3_600_000_000
# The maximum hourly delta of each register, which corresponds to a high-usage household.
_MAX_HOURLY_DELTAS = (2000, 2000, 1000, 1000, 500)


class ConstantRateFleet:
    """Meters indexed in order of their owner partition.

    Partition p has `partition_sizes[p]` meters, starting at index `partition_start_indices[p]`.
    """

    def __init__(self, meter_count: int, partition_count: int, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)
        municipality_numbers = self.rng.integers(1, MUNICIPALITY_COUNT + 1, meter_count)
        # Eighteen digits like an EAN code, of which the fifth to the eighth identify the municipality.
        meter_ids = pl.Series(
            "meter_id", 8716 * 10**14 + municipality_numbers * 10**10 + np.arange(meter_count)
        ).cast(pl.String)
        owner_partitions = compute_partitions(meter_ids, partition_count)
        sort_indices = np.argsort(owner_partitions, kind="stable")
        self.meter_ids = meter_ids.gather(sort_indices)
        self.owner_partitions = owner_partitions[sort_indices]
        self.partition_sizes = np.bincount(owner_partitions, minlength=partition_count)
        self.partition_start_indices = np.cumsum(self.partition_sizes) - self.partition_sizes
        self._hourly_deltas = np.stack(
            [self.rng.integers(max_delta // 10, max_delta, meter_count) for max_delta in _MAX_HOURLY_DELTAS]
        )

    def __len__(self) -> int:
        return len(self.meter_ids)

    def count_readings_per_cycle(self, readings_per_message: int) -> int:
        """Return the reading count after which every meter has been in a full message.

        A full message has `readings_per_message` readings.
        """
        return (
            len(self)
            + readings_per_message * len(self) // int(self.partition_sizes[self.partition_sizes > 0].min())
            + 1
        )

    def build_registry(self) -> pl.DataFrame:
        return pl.DataFrame(
            {"meter_id": self.meter_ids, "municipality_code": "GM" + self.meter_ids.str.slice(4, 4)}
        )

    def compute_register_values(self, meter_indices: Int64Array, read_at_us: Int64Array) -> Int64Array:
        """Return one row per register, and one column per pair of `meter_indices` and `read_at_us`."""
        return self._hourly_deltas.take(meter_indices, axis=1) * (read_at_us - _INSTALLED_AT_US) // _HOUR_US

    def compute_usage_by_area(
        self, first_us: Int64Array, last_us: Int64Array
    ) -> dict[str, tuple[int, int, int]]:
        """Return import, export and gas by municipality, between each meter's `first_us` and `last_us`.

        Municipalities without usage are omitted.
        """
        meter_indices = np.flatnonzero(last_us > first_us)
        deltas = self.compute_register_values(
            meter_indices, last_us[meter_indices]
        ) - self.compute_register_values(meter_indices, first_us[meter_indices])
        frame = self.build_registry()[meter_indices].with_columns(
            map(pl.Series, REGISTER_FIELDS, deltas, strict=True)
        )
        totals = frame.group_by("municipality_code").agg(
            (pl.col("import_t1_wh") + pl.col("import_t2_wh")).sum(),
            (pl.col("export_t1_wh") + pl.col("export_t2_wh")).sum(),
            pl.col("gas_dm3").sum(),
        )
        return {
            municipality_code: (import_wh, export_wh, gas_dm3)
            for municipality_code, import_wh, export_wh, gas_dm3 in totals.rows()
            if import_wh or export_wh or gas_dm3
        }
