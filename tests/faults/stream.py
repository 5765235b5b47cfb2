"""A simulated fleet that publishes during fault injection, and computes what the warehouse must contain."""

import random
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import polars as pl
from polars.testing import assert_frame_equal

from producers.simulator import Fleet
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import READINGS_TOPIC, REGISTER_FIELDS, REGISTRY_TOPIC
from tests.support.platform import wait_until
from warehouse.monitoring.consumer_lag import wait_until_ingested

QUANTITY_COLUMNS = ("import_wh", "export_wh", "gas_dm3")
_READING_COLUMNS = ", ".join(("meter_id", "read_at", *REGISTER_FIELDS))
# Shorter than the live window of two days, by enough for the duration of a long run.
HISTORY_DURATION = timedelta(hours=44)
_QUARTER_HOUR = timedelta(minutes=15)


class ReadingStream:
    """Publishes readings from a background thread while its context is open.

    `seed` determines the meters, their ids and `rng`. There is a reading on every 15-minute boundary, so
    the expected usage of an interval is a sum of register deltas, without interpolation.
    """

    def __init__(self, platform, seed, meter_count=300, interval_seconds=60, intervals_per_second=10):
        self.platform, self.rng = platform, random.Random(seed)
        self.fleet = Fleet(meter_count, seed=seed)
        self.starts_at = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - HISTORY_DURATION
        self.interval = timedelta(seconds=interval_seconds)
        self.published_interval_count = 0
        self.publish_delay_seconds = 1 / intervals_per_second
        self.reconnect_publisher()
        self.publisher.publish_events(REGISTRY_TOPIC, self.fleet.build_registrations())
        self.publisher.flush_messages()
        self._publish_lock, self._stop_event = threading.RLock(), threading.Event()
        self._thread = threading.Thread(target=self._publish_until_stopped, daemon=True)
        self._publish_error = None

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop_event.set()
        self._thread.join()
        self.publisher.flush_messages()

    @property
    def is_exhausted(self):
        return self.published_interval_count * self.interval > HISTORY_DURATION

    @property
    def _last_read_at(self):
        return self.starts_at + (self.published_interval_count - 1) * self.interval

    def reconnect_publisher(self):
        self.publisher = Publisher(self.platform.settings, delivery_timeout_seconds=600)

    def generate_readings(self, interval_index):
        """Return one reading per meter, `interval_index` intervals after `starts_at`."""
        read_at = self.starts_at + interval_index * self.interval
        return pl.concat(self.fleet.generate_readings(read_at, read_at, self.interval.seconds))

    def publish_next_interval(self):
        """Publish one reading per meter. Every fourth interval uses multi-reading messages."""
        self.publisher.publish_events(
            READINGS_TOPIC,
            self.generate_readings(self.published_interval_count),
            events_per_message=1 if self.published_interval_count % 4 else 1000,
        )
        self.published_interval_count += 1

    @contextmanager
    def pause_publishing(self):
        """Block the background thread, and flush its messages. The context is reentrant."""
        with self._publish_lock:
            assert not self._publish_error, f"the publishing thread raised {self._publish_error!r}"
            self.publisher.flush_messages()
            yield

    def wait_for_traffic(self):
        """Wait for two more intervals and a delay drawn from `rng`, so that micro-batches are in progress."""
        target_count = self.published_interval_count + 2
        wait_until(lambda: self.published_interval_count >= target_count or self.is_exhausted)
        time.sleep(self.rng.uniform(0, 0.5))

    def wait_until_ingested(self):
        with self.pause_publishing():
            wait_until_ingested(self.platform.settings, 300)

    def find_mismatches(self, should_allow_duplicates=False):
        """Compare raw and live with the acknowledged readings, and return the names of the failed checks.

        The checks are "distinct rows", "rows" (skipped if `should_allow_duplicates`) and "live".
        """
        with self.pause_publishing():
            self.wait_until_ingested()
            expected_totals = self._compute_expected_raw_totals()
            from_clause = f"from raw.meter_readings where meter_id like 'SIM-{self.fleet.seed}-%'"
            select_clause = "select count(*), " + ", ".join(f"sum({name})" for name in REGISTER_FIELDS)
            distinct_readings = f"(select distinct {_READING_COLUMNS} {from_clause}) as reading"
            checks = {
                "distinct rows": (
                    self._fetch_row(f"{select_clause} from {distinct_readings}"),
                    expected_totals,
                )
            }
            if not should_allow_duplicates:
                checks["rows"] = (self._fetch_row(f"{select_clause} {from_clause}"), expected_totals)
            checks["live"] = (
                self.fetch_area_intervals("live.area_quarter_hour"),
                self.compute_expected_area_intervals(),
            )
        return [name for name, (actual, expected) in checks.items() if actual != expected]

    def fetch_area_intervals(self, relation):
        """Return the quantities and meter count in `relation`, by municipality code and interval start."""
        query = f"select municipality_code, starts_at, {', '.join(QUANTITY_COLUMNS)}, meters from {relation}"
        return {tuple(row[:2]): row[2:] for row in self.platform.fetch_rows(query)}

    def compute_expected_area_intervals(self):
        """Return the expected result of `fetch_area_intervals` for the published readings."""
        municipality_codes = self.fleet.build_registrations()["municipality_code"]
        area_intervals, starts_at, last_read_at = {}, self.starts_at, self._last_read_at
        while starts_at < last_read_at:
            usage = self.fleet.compute_usage_totals(starts_at, min(last_read_at, starts_at + _QUARTER_HOUR))
            area_totals = usage.group_by(municipality_codes).agg(
                *(pl.when(pl.col(name).count() > 0).then(pl.col(name).sum()) for name in QUANTITY_COLUMNS),
                pl.len(),
            )
            area_intervals |= {(code, starts_at): tuple(values) for code, *values in area_totals.iter_rows()}
            starts_at += _QUARTER_HOUR
        return area_intervals

    def assert_settled_totals_match(self):
        """Assert that each meter's total in the marts equals its simulated usage."""
        expected = self.fleet.compute_usage_totals(self.starts_at, self._last_read_at)
        sum_columns = ", ".join(f"sum({name})::bigint" for name in QUANTITY_COLUMNS)
        rows = self.platform.fetch_rows(
            f"select meter_id, {sum_columns} from marts.agg_meter_daily"
            " where meter_id like %s group by 1 order by 1",
            [f"SIM-{self.fleet.seed}-%"],
        )
        expected = expected.select("meter_id", *QUANTITY_COLUMNS)
        assert_frame_equal(pl.DataFrame(rows, schema=expected.schema, orient="row"), expected)

    def _fetch_row(self, query):
        return self.platform.fetch_rows(query)[0]

    def _compute_expected_raw_totals(self):
        """Return the number of published readings, followed by the sum of each register."""
        frames = self.fleet.generate_readings(self.starts_at, self._last_read_at, self.interval.seconds)
        frame_totals = pl.concat(
            frame.select(pl.len().cast(pl.Int64), pl.col(REGISTER_FIELDS).sum()) for frame in frames
        )
        return frame_totals.sum().row(0)

    def _publish_until_stopped(self):
        try:
            while not self.is_exhausted and not self._stop_event.wait(self.publish_delay_seconds):
                with self._publish_lock:
                    self.publish_next_interval()
        except Exception as error:
            self._publish_error = error
