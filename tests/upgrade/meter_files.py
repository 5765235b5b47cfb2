"""CSV files of meters that consume at a constant rate, so that expected totals are one multiplication."""

import csv
from datetime import UTC, datetime, timedelta

INTERVAL = timedelta(minutes=15)
IMPORT_WH_PER_INTERVAL = 100
MUNICIPALITY_CODE = "GM0362"
# Ten meters remain after the erasure: the minimum for a value in the schema `published`.
RETAINED_METER_IDS = [f"retained-{number}" for number in range(10)]
ERASED_METER_ID = "erased"
USAGE_METER_ID = "usage-only"

_EPOCH = datetime(2020, 1, 1, tzinfo=UTC)
CURRENT_INTERVAL_START = _EPOCH + (datetime.now(UTC) - _EPOCH) // INTERVAL * INTERVAL
# The watermark (`cut_at`) trails each batch by two hours. History ends before the first batch's watermark,
# so that no row of `serving` or `published` depends on the time of a later batch.
HISTORY_END = CURRENT_INTERVAL_START - timedelta(hours=3)
# On any weekday, this reaches into a UTC week that ended at least two days ago, which can be archived.
HISTORY_START = HISTORY_END - timedelta(days=11)


def list_timestamps(first_at, last_at):
    """Return the interval boundaries from `first_at` to `last_at`, both included."""
    return [first_at + index * INTERVAL for index in range((last_at - first_at) // INTERVAL + 1)]


def write_registrations(path):
    """Register the usage meter in another municipality than the constant-rate meters."""
    rows = [(meter_id, MUNICIPALITY_CODE, "apartment") for meter_id in (*RETAINED_METER_IDS, ERASED_METER_ID)]
    rows.append((USAGE_METER_ID, "GM0363", "detached"))
    return _write_csv(path, ["meter_id", "municipality_code", "dwelling_type"], rows)


def write_readings(path, meter_ids, first_at, last_at, zero_timestamps=()):
    """Write a reading per meter and interval. At `zero_timestamps` the import register drops to zero."""
    rows = []
    for read_at in list_timestamps(first_at, last_at):
        interval_count = (read_at - _EPOCH) // INTERVAL
        import_wh = 0 if read_at in zero_timestamps else interval_count * IMPORT_WH_PER_INTERVAL
        registers = (import_wh, interval_count * 20, interval_count * 5)
        rows += [(meter_id, read_at.isoformat(), *registers) for meter_id in meter_ids]
    return _write_csv(path, ["meter_id", "read_at", "import_t1_wh", "export_t1_wh", "gas_dm3"], rows)


def write_usage(path):
    """Write interval data of the usage meter for the whole history."""
    rows = [
        (USAGE_METER_ID, starts_at.isoformat(), (starts_at + INTERVAL).isoformat(), 50 + starts_at.hour)
        for starts_at in list_timestamps(HISTORY_START, HISTORY_END - INTERVAL)
    ]
    return _write_csv(path, ["meter_id", "starts_at", "ends_at", "import_t1_wh"], rows)


def _write_csv(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path
