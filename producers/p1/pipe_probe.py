"""Classification of piped input, which can be a saved log or a live meter's output."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import chain

from producers.p1.clock import CLOCK_TOLERANCE, SourceKind, parse_valid_timestamp
from producers.p1.framing import TelegramFrame
from producers.p1.telegram import Telegram, parse_telegram

# The frames of one poll of the source, possibly none, and the time of that poll.
type Arrival = tuple[list[TelegramFrame], datetime]

# The slowest meters send every ten seconds.
_MIN_LIVE_DURATION, _PROBE_TIMEOUT = timedelta(seconds=8), timedelta(seconds=15)
_MAX_JITTER = timedelta(seconds=3)
_MAX_PROBE_FRAME_COUNT = 1000


def classify_pipe(arrivals: Iterator[Arrival]) -> tuple[SourceKind, Iterator[Arrival]]:
    """Read the first `arrivals`, and return the kind of their source with an iterator of all arrivals.

    The source is live if it arrives at the pace of a meter, or if its clock never works. The first arrival
    does not count towards the pace: it holds whatever was queued while this program started.
    """
    buffered: list[Arrival] = []
    telegrams: list[Telegram] = []
    first_timestamp, frame_count = None, 0
    for frames, received_at in arrivals:
        if buffered and received_at - buffered[0][1] > _PROBE_TIMEOUT and not frames:
            break
        if not frames:
            continue
        buffered.append((frames, received_at))
        frame_count += len(frames)
        telegrams += [parse_telegram(frame.text) for frame in frames if not frame.error]
        timestamp = _parse_read_time(telegrams[-1], received_at) if telegrams else None
        first_timestamp = first_timestamp or timestamp
        elapsed = received_at - buffered[0][1]
        if timestamp and first_timestamp and timestamp != first_timestamp:
            is_paced = abs(timestamp - first_timestamp - elapsed) <= _MAX_JITTER
        else:
            is_paced = timedelta(seconds=frame_count - len(buffered[0][0])) <= elapsed + _MAX_JITTER
        if is_paced and elapsed >= _MIN_LIVE_DURATION:
            return SourceKind.LIVE, chain(buffered, arrivals)
        # A current clock is used for either kind of source, so nothing needs to wait.
        is_current = timestamp and received_at - timestamp <= CLOCK_TOLERANCE
        if is_current or elapsed > _PROBE_TIMEOUT or frame_count > _MAX_PROBE_FRAME_COUNT:
            break
    is_live = bool(buffered) and _is_clock_unusable(telegrams, buffered[-1][1])
    return SourceKind.LIVE if is_live else SourceKind.PIPE, chain(buffered, arrivals)


def _parse_read_time(telegram: Telegram, received_at: datetime) -> datetime | None:
    return parse_valid_timestamp(telegram.raw_timestamp or "", received_at)


def _is_clock_unusable(telegrams: list[Telegram], received_at: datetime) -> bool:
    """Return whether `telegrams` have only invalid timestamps, or one timestamp for changing registers."""
    raw_timestamps = {telegram.raw_timestamp for telegram in telegrams} - {None}
    if len(raw_timestamps) == 1 and len({telegram.register_values for telegram in telegrams}) > 1:
        return len({telegram.serial for telegram in telegrams}) == 1
    return bool(raw_timestamps) and not any(_parse_read_time(telegram, received_at) for telegram in telegrams)
