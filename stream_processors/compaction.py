"""Detect unread messages that log compaction removed.

A consumer sees those as skipped offsets, like transaction markers and the messages of aborted transactions.
The topic's current policy cannot tell them apart: it may be unreadable, or have been corrected since.
"""

import time
from collections.abc import Mapping

import numpy as np

from stream_processors.micro_batch import MicroBatch
from stream_processors.offsets import MessageLoss
from stroomlijn.core.config import Settings
from stroomlijn.events.arrays import Int64Array
from stroomlijn.events.kafka_admin import KafkaAdmin
from stroomlijn.events.log_scan import LogScan, scan_log
from stroomlijn.events.schemas import Topic

_POLICY_CHECK_INTERVAL_SECONDS = 5


class CompactionDetector:
    def __init__(self, settings: Settings, kafka_admin: KafkaAdmin, topic: Topic) -> None:
        self._settings, self._kafka_admin, self._topic = settings, kafka_admin, topic
        # By partition, the offset from which messages were written while the topic was known not to be
        # compacted. Gaps after it need no scan. Empty while the topic is compacted, or its policy is unknown.
        self._uncompacted_from_offsets: dict[int, int] = {}
        self._next_policy_check_at = 0.0

    def find_losses(self, batch: MicroBatch) -> list[MessageLoss]:
        """Return a loss for each partition in which `batch` skips offsets that compaction removed."""
        offset_ranges = {
            partition: range(start.offset, end.offset)
            for partition, (start, end) in batch.offset_ranges.items()
        }
        has_gaps = sum(map(len, offset_ranges.values())) > len(batch.offsets)
        is_check_due = time.monotonic() >= self._next_policy_check_at
        # Skipping scans depends on a policy that is checked without interruption.
        if (has_gaps or is_check_due) if self._uncompacted_from_offsets else (has_gaps and is_check_due):
            self._check_policy()
        if not has_gaps:
            return []
        delivered_offsets, gap_ranges = {}, {}
        for partition, offsets in offset_ranges.items():
            if offsets.start < self._uncompacted_from_offsets.get(partition, offsets.stop):
                partition_offsets = batch.offsets[batch.partitions == partition]
                if gap_range := _find_gap_range(offsets, partition_offsets):
                    delivered_offsets[partition], gap_ranges[partition] = partition_offsets, gap_range
        return self._scan_for_losses(gap_ranges, delivered_offsets) if gap_ranges else []

    def is_offset_removed(self, partition: int, offset: int) -> bool:
        """Return whether `offset`, which is inside the log, holds neither a message nor a marker."""
        gap_ranges = {partition: range(offset, offset + 1)}
        return bool(self._scan_for_losses(gap_ranges, {partition: np.empty(0, np.int64)}))

    def _check_policy(self) -> None:
        self._next_policy_check_at = time.monotonic() + _POLICY_CHECK_INTERVAL_SECONDS
        policy = (self._kafka_admin.get_topic_config(self._topic) or {}).get("cleanup.policy")
        if policy is None or "compact" in policy:
            self._uncompacted_from_offsets = {}
        elif not self._uncompacted_from_offsets:
            self._uncompacted_from_offsets = self._kafka_admin.get_end_offsets(self._topic)

    def _scan_for_losses(
        self, gap_ranges: Mapping[int, range], delivered_offsets: Mapping[int, Int64Array]
    ) -> list[MessageLoss]:
        losses = []
        for partition, scan in scan_log(self._settings, self._topic, gap_ranges).items():
            offsets = gap_ranges[partition]
            if _is_contiguous(scan, offsets):
                continue
            # A delivered message that has been removed since is not lost.
            message_offsets = np.union1d(
                np.array(scan.message_offsets, np.int64),
                delivered_offsets[partition][
                    slice(*np.searchsorted(delivered_offsets[partition], [offsets.start, offsets.stop]))
                ],
            )
            lost_count = len(offsets) - len(message_offsets) - self._count_markers(partition, scan, offsets)
            if lost_count > 0:
                first_offset = _find_gap_range(offsets, message_offsets).start
                losses.append(
                    MessageLoss(partition, first_offset, lost_count, "compaction removed unread messages")
                )
        return losses

    def _count_markers(self, partition: int, scan: LogScan, offsets: range) -> int:
        """Return the number of transaction markers in `offsets`, of which `scan` is the scan."""
        responses = [response for response in scan.responses if response.last_offset < offsets.stop]
        if any(response.marker_count for response in scan.responses[len(responses) :]):
            # The last response extends past the range. A marker is a record batch, so fetch those one by one.
            tail = range(responses[-1].last_offset + 1 if responses else offsets.start, offsets.stop)
            responses += scan_log(self._settings, self._topic, {partition: tail}, 1)[partition].responses
        return sum(response.marker_count for response in responses if response.last_offset < offsets.stop)


def _find_gap_range(offsets: range, present_offsets: Int64Array) -> range:
    """Return the smallest range that has all of `offsets` that are not in the sorted `present_offsets`."""
    bounds = np.concatenate([[offsets.start - 1], present_offsets, [offsets.stop]])
    gap_indices = np.flatnonzero(np.diff(bounds) > 1)
    return range(bounds[gap_indices[0]] + 1, bounds[gap_indices[-1] + 1]) if len(gap_indices) else range(0)


def _is_contiguous(scan: LogScan, offsets: range) -> bool:
    """Return whether the responses of `scan` cover `offsets`, and have a record at each of their offsets."""
    end_offset = max([offsets.stop, *(response.last_offset + 1 for response in scan.responses)])
    return sum(response.record_count for response in scan.responses) == end_offset - offsets.start
