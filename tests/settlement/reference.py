"""A plain-Python implementation of docs/rules.md, one meter at a time. It shares no code with the batch."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import groupby, pairwise
from zoneinfo import ZoneInfo

# A group is the registers of one direction. Per interval, its values all come from one source.
REGISTER_GROUPS_BY_FUEL = {
    "electricity": [("import_t1_wh", "import_t2_wh"), ("export_t1_wh", "export_t2_wh")],
    "gas": [("gas_dm3",)],
}
AMSTERDAM = ZoneInfo("Europe/Amsterdam")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
QUARTER_HOUR = timedelta(minutes=15)
HOUR = timedelta(hours=1)
WEEK = timedelta(days=7)
INTERVAL_BY_FUEL = {"electricity": QUARTER_HOUR, "gas": HOUR}


@dataclass(frozen=True, order=True)
class RegisterRead:
    # Increases at each meter exchange.
    device_index: int
    read_at: datetime
    value: int


def settle_meter(readings, usage=(), registrations=()):
    """Settle one meter's `readings`, `usage` and `registrations`, each in order of arrival.

    Return a dict from the start of each 15-minute interval to its non-null values and qualities, and the
    set of findings as (register, read_at, value, finding).
    """
    intervals, findings = defaultdict(dict), set()
    for fuel, register_groups in REGISTER_GROUPS_BY_FUEL.items():
        registers = [register for group in register_groups for register in group]
        is_plausible = _build_plausibility_check(fuel, registrations)
        metered, estimated_starts = defaultdict(lambda: defaultdict(int)), set()
        for register, reads in _extract_register_reads(readings, fuel, registers).items():
            accepted = []
            for _, device_reads in groupby(sorted(reads), lambda read: read.device_index):
                accepted += _select_valid_reads(list(device_reads), is_plausible)
            findings |= {(register, read.read_at, read.value, "rejected") for read in reads - set(accepted)}
            pairs = list(pairwise(accepted))
            for index, (earlier, later) in enumerate(pairs):
                adjacent_pairs = pairs[max(index - 1, 0) : index] + pairs[index + 1 : index + 2]
                finding = _classify_delta(earlier, later, adjacent_pairs, is_plausible)
                if finding:
                    findings.add((register, later.read_at, later.value, finding))
                if finding != "uncounted":
                    delta = later.value - earlier.value
                    for start, amount in _prorate_amount(earlier.read_at, later.read_at, delta):
                        metered[start][register] += amount
                        if later.read_at - earlier.read_at > INTERVAL_BY_FUEL[fuel]:
                            estimated_starts.add(start)
        # In order of precedence.
        sources_by_quality = {
            "edited": _prorate_usage([event for event in usage if event.get("edited_by")], register_groups),
            "measured": {start: values for start, values in metered.items() if start not in estimated_starts},
            "reported": _prorate_usage(
                [event for event in usage if not event.get("edited_by")], register_groups
            ),
            "estimated": {start: metered[start] for start in estimated_starts},
        }
        for quality, source in sources_by_quality.items():
            for start, values in source.items():
                intervals[start].setdefault(f"{fuel}_quality", quality)
                for group in register_groups:
                    if not any(register in intervals[start] for register in group):
                        intervals[start] |= {
                            register: values[register] for register in group if register in values
                        }
    return dict(intervals), findings


def find_registration(timestamp, registrations):
    """Return the registration in effect at `timestamp`. All `registrations` must have a `valid_from`."""
    local_date = timestamp.astimezone(AMSTERDAM).date()
    effective = sorted(
        (registration for registration in registrations if registration["valid_from"] <= local_date),
        key=lambda registration: registration["valid_from"],
    )
    return effective[-1] if effective else {"municipality_code": "unknown"}


def _build_plausibility_check(fuel, registrations):
    """Return a predicate on two reads: their delta is non-negative and within the maximum rate of `fuel`."""

    def is_plausible(earlier, later):
        capacity_kw = find_registration(later.read_at, registrations).get("capacity_kw") or 55
        max_rate_per_hour = 40_000 if fuel == "gas" else capacity_kw * 1000
        elapsed = max(later.read_at - earlier.read_at, INTERVAL_BY_FUEL[fuel])
        delta = later.value - earlier.value
        return 0 <= delta * (HOUR // MICROSECOND) <= max_rate_per_hour * (elapsed // MICROSECOND)

    return is_plausible


def _extract_register_reads(readings, fuel, registers):
    """Return the set of reads of each of `registers`. A change of serial starts a new device."""
    events_by_timestamp = defaultdict(list)
    for reading in readings:
        if any(reading.get(register) is not None for register in registers):
            read_at = (
                reading["read_at"]
                if fuel == "electricity"
                else reading.get("gas_read_at") or reading["read_at"]
            )
            serial = reading.get("gas_serial" if fuel == "gas" else "serial")
            events_by_timestamp[read_at].append((serial, reading))
    reads, device_index, current_serial, previous_serial = defaultdict(set), 0, None, None
    for read_at, events in sorted(events_by_timestamp.items()):
        serials = sorted(
            {serial for serial, _ in events if serial}, key=lambda serial: (serial != previous_serial, serial)
        )
        device_indices = {}
        for serial in serials:
            device_index += current_serial not in (None, serial)
            current_serial, device_indices[serial] = serial, device_index
        previous_serial = max(serials, default=previous_serial)
        for serial, reading in events:
            for register in registers:
                if reading.get(register) is not None:
                    reads[register].add(
                        RegisterRead(device_indices.get(serial, device_index), read_at, reading[register])
                    )
    return reads


def _select_valid_reads(reads, is_plausible):
    """Return the sorted `reads` of one device without conflicts, outliers and spurious zeros."""
    groups = [list(group) for _, group in groupby(reads, lambda read: read.read_at)]
    deduplicated = []
    for index, candidates in enumerate(groups):
        if len(candidates) > 1:
            previous = next((group[0] for group in reversed(groups[:index]) if len(group) == 1), None)
            following = next((group[0] for group in groups[index + 1 :] if len(group) == 1), None)
            candidates.sort(
                key=lambda read: (
                    bool(previous and is_plausible(previous, read))
                    + bool(following and is_plausible(read, following)),
                    read.value,
                )
            )
        deduplicated.append(candidates[-1])

    retained = [read for read in deduplicated if read.value]
    for _ in range(2):
        rejected = set()
        for index, (earlier, later) in enumerate(pairwise(retained)):
            if later.value < earlier.value:
                dip = _find_outlier_run(
                    retained[index + 1 :], lambda read, earlier=earlier: is_plausible(earlier, read)
                )
                spike = _find_outlier_run(
                    retained[index::-1], lambda read, later=later: is_plausible(read, later)
                )
                min_length = min((len(run) for run in (dip, spike) if run), default=0)
                rejected.update(read for run in (dip, spike) if len(run) == min_length for read in run)
        retained = [read for read in retained if read not in rejected]

    negative_delta_ranges = [
        (earlier.read_at, later.read_at)
        for earlier, later in pairwise(retained)
        if later.value < earlier.value
    ]
    valid_zeros = [
        read
        for read in deduplicated
        if not read.value
        and (
            not retained
            or read.read_at < retained[0].read_at
            or any(start < read.read_at < end for start, end in negative_delta_ranges)
        )
    ]
    return sorted(retained + valid_zeros)


def _find_outlier_run(reads, is_recovered):
    """Return the `reads` before the first that satisfies `is_recovered`; none if that takes over a week."""
    for index, read in enumerate(reads):
        if abs(read.read_at - reads[0].read_at) > WEEK:
            break
        if is_recovered(read):
            return reads[:index]
    return []


def _classify_delta(earlier, later, adjacent_pairs, is_plausible):
    """Return the finding for the delta from `earlier` to `later`: "uncounted", "large" or None."""
    delta, elapsed = later.value - earlier.value, later.read_at - earlier.read_at
    if earlier.device_index != later.device_index or delta < 0 or elapsed > timedelta(days=400):
        return "uncounted"
    if is_plausible(earlier, later):
        return None
    is_possible = delta * (HOUR // MICROSECOND) <= 10**10 * (max(elapsed, QUARTER_HOUR) // MICROSECOND)
    is_large = any(
        first.device_index == second.device_index
        and _compute_rate(earlier, later) <= 10 * _compute_rate(first, second)
        for first, second in adjacent_pairs
    )
    return "large" if is_possible and is_large else "uncounted"


def _compute_rate(earlier, later):
    return Fraction(later.value - earlier.value, (later.read_at - earlier.read_at) // MICROSECOND)


def _prorate_amount(start, end, amount):
    """Yield the start of each 15-minute interval from `start` to `end`, with its share of `amount`."""

    def compute_cumulative_amount(timestamp):
        return (
            amount
            * ((min(max(timestamp, start), end) - start) // MICROSECOND)
            // ((end - start) // MICROSECOND)
        )

    interval_start = EPOCH + (start - EPOCH) // QUARTER_HOUR * QUARTER_HOUR
    while interval_start < end:
        interval_end = interval_start + QUARTER_HOUR
        share = compute_cumulative_amount(interval_end) - compute_cumulative_amount(interval_start)
        yield interval_start, share
        interval_start = interval_end


def _prorate_usage(usage_events, register_groups):
    """Return the amounts of `usage_events` by interval and register. A later event replaces an overlap."""
    amounts = defaultdict(lambda: defaultdict(int))
    for group in register_groups:
        newer_ranges = defaultdict(list)
        for event in reversed(usage_events):
            start, end = event["starts_at"], event["ends_at"]
            present_registers = [register for register in group if event.get(register) is not None]
            for register in present_registers:
                for interval_start, amount in _prorate_amount(start, end, event[register]):
                    if not any(
                        newer_start < end and start < newer_end
                        for newer_start, newer_end in newer_ranges[interval_start]
                    ):
                        amounts[interval_start][register] += amount
            for interval_start, _ in _prorate_amount(start, end, 0) if present_registers else ():
                newer_ranges[interval_start].append((start, end))
    return amounts
