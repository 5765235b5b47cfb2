"""On-disk buffering of frames, so that a file of any size is fully validated before publishing."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import mkdtemp

import polars as pl

from producers.files.report import FileRejectedError
from stroomlijn.metering.thresholds import LOCAL_TIMEZONE

MAX_GROUP_ROWS = 1_000_000
# Each group has a file per spooled frame, so a large spool is split in several levels.
_MAX_HASH_GROUP_COUNT, _MAX_HASH_LEVELS = 64, 8


class Spool:
    """Stores frames in a new subdirectory of `parent_directory`, which the caller deletes."""

    def __init__(self, parent_directory: Path) -> None:
        self._directory = Path(mkdtemp(dir=parent_directory))
        self._paths: list[Path] = []
        self.row_count = 0

    def add_frame(self, frame: pl.DataFrame) -> None:
        if not frame.is_empty():
            self._paths.append(self._directory / f"{len(self._paths)}.arrow")
            frame.write_ipc(self._paths[-1], compression="lz4")
            self.row_count += len(frame)

    def iterate_frames(self) -> Iterator[pl.DataFrame]:
        return (pl.read_ipc(path.read_bytes()) for path in self._paths)

    def list_distinct_values(self, text_column: str) -> pl.Series:
        columns = (
            pl.read_ipc(path.read_bytes(), columns=[text_column]).to_series().unique() for path in self._paths
        )
        return pl.concat([pl.Series(dtype=pl.String), *columns]).unique()

    def drain_frames(self) -> Iterator[pl.DataFrame]:
        """Yield and delete the frames, in the order in which they were added."""
        for path, frame in zip(self._paths, self.iterate_frames(), strict=True):
            path.unlink()
            yield frame
        self._paths, self.row_count = [], 0

    def drain_meter_groups(self, time_column: str) -> Iterator[pl.DataFrame]:
        """Yield and delete frames of at most MAX_GROUP_ROWS rows, each with whole meters in their row order.

        A meter with more rows is split by the month or day of `time_column`, oldest first. Raise
        FileRejectedError if one day of a meter has more.
        """
        local_time = pl.col(time_column).dt.convert_time_zone(LOCAL_TIMEZONE)
        group_count = min(3 * self.row_count // (2 * MAX_GROUP_ROWS) + 1, _MAX_HASH_GROUP_COUNT)
        meter_keys = [pl.col("meter_id").hash(seed) % group_count for seed in range(_MAX_HASH_LEVELS)]
        return self._drain_groups(meter_keys, [local_time.dt.date().dt.month_start(), local_time.dt.date()])

    def _drain_groups(self, meter_keys: list[pl.Expr], time_keys: list[pl.Expr]) -> Iterator[pl.DataFrame]:
        if self.row_count <= MAX_GROUP_ROWS:
            if self.row_count:
                yield pl.concat(self.drain_frames(), how="diagonal", rechunk=True)
            return
        meter_id = next(self.iterate_frames())["meter_id"][0]
        if meter_keys and any((frame["meter_id"] != meter_id).any() for frame in self.iterate_frames()):
            group_key, meter_keys = meter_keys[0], meter_keys[1:]
        elif time_keys:
            group_key, meter_keys, time_keys = time_keys[0], [], time_keys[1:]
        else:
            raise FileRejectedError(
                f"meter {meter_id!r} has over {MAX_GROUP_ROWS:,} rows on one day, which is the limit."
            )
        groups: dict[tuple[int, ...], Spool] = defaultdict(lambda: Spool(self._directory))
        for frame in self._drain_concatenated_frames():
            partitions = frame.with_columns(group=group_key).partition_by(
                "group", include_key=False, as_dict=True
            )
            for key, partition in partitions.items():
                groups[key].add_frame(partition)
        for key in sorted(groups):
            yield from groups[key]._drain_groups(meter_keys, time_keys)

    def _drain_concatenated_frames(self) -> Iterator[pl.DataFrame]:
        """Yield the frames joined to half of MAX_GROUP_ROWS, because each part of a frame costs a file."""
        frames: list[pl.DataFrame] = []
        for frame in self.drain_frames():
            frames.append(frame)
            if 2 * sum(map(len, frames)) >= MAX_GROUP_ROWS:
                yield pl.concat(frames, how="diagonal", rechunk=True)
                frames = []
        if frames:
            yield pl.concat(frames, how="diagonal", rechunk=True)
