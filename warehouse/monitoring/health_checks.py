"""The watchdog's health checks. None of them depends on the scheduler."""

import shutil
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.kafka_admin import KafkaAdmin, KafkaUnavailableError
from stroomlijn.events.open_transactions import find_open_transactions
from stroomlijn.events.topic_config import CHECKED_SETTINGS
from warehouse.db.connection import Cursor, fetch_value, open_transaction
from warehouse.monitoring import alerts
from warehouse.monitoring.alerts import Alert
from warehouse.monitoring.consumer_lag import TopicEndOffsets, compute_lag, get_end_offsets
from warehouse.monitoring.job_runs import mark_killed_runs

# Per alert key that could be evaluated: its alert, or None if the check passed.
AlertsByKey = dict[str, Alert | None]

# Fewer consecutive failures are treated as a restart.
_OUTAGE_FAILURE_COUNT = 3
_MIN_FREE_FRACTION, _SUFFICIENT_FREE_BYTES = 0.1, 20e9


def check_source_freshness(cursor: Cursor, settings: Settings) -> AlertsByKey:
    """Check each source against its `stale_*_hours` setting. A source without any data is not stale."""
    sources = {
        "stale:readings": (
            "no meter data is arriving",
            settings.stale_readings_hours,
            "select max(starts_at) + interval '1 minute' from live.stream_minute "
            "where topic in ('meter.readings', 'meter.usage') and events > 0",
            "Check the producers. If data comes less often than that, raise STROOMLIJN_STALE_READINGS_HOURS.",
        ),
        "stale:settlement": (
            "the settled figures are stale",
            settings.stale_batch_hours,
            "select min(loaded_at) from raw.pending_loads",
            "Readings wait for a batch: see `stroomlijn status`, or run `stroomlijn batch`.",
        ),
        "stale:cbs": (
            "CBS has not been checked",
            settings.stale_cbs_hours,
            "select max(checked_at) from live.cbs_tables where not is_stand_in",
            "The last releases stay in use. Try `stroomlijn cbs replay --if-changed`.",
        ),
    }
    alerts_by_key: AlertsByKey = {}
    for key, (title, hours, query, hint) in sources.items():
        alerts_by_key[key] = None
        last_seen_at = fetch_value(cursor, query)
        if (
            hours
            and last_seen_at
            and fetch_value(cursor, "select now()") - last_seen_at > timedelta(hours=hours)
        ):
            message = f"Since {last_seen_at:%Y-%m-%d %H:%M} UTC, which is over {hours:g} hours. {hint}"
            alerts_by_key[key] = Alert(key, title, message)
    return alerts_by_key


def check_dead_letters(cursor: Cursor) -> AlertsByKey:
    dead_letter_count = fetch_value(
        cursor,
        "select count(*) from raw.dead_letters "
        "where retried_at is null and received_at > now() - interval '1 day'",
    )
    # The fingerprint is the count's number of digits, so the alert repeats daily or after tenfold growth.
    alert = Alert(
        "dead-letters",
        "there are dead letters",
        f"{dead_letter_count:,} in the last day. `stroomlijn dead-letters` shows why they were rejected.",
        str(len(str(dead_letter_count))),
    )
    return {alert.key: alert if dead_letter_count else None}


def check_message_loss(cursor: Cursor) -> AlertsByKey:
    cursor.execute(
        "select count(*), coalesce(sum(messages), 0), string_agg(distinct reason, '; ') "
        "from raw.stream_losses where noticed_at > now() - interval '3 days'"
    )
    [(gap_count, lost_message_count, reasons)] = cursor.fetchall()
    alert = Alert(
        "losses",
        "Kafka lost messages before they landed",
        f"At least {lost_message_count:,} messages in the last three days ({reasons}). "
        "raw.stream_losses lists the offsets. Send that data again.",
        str(gap_count),
    )
    return {alert.key: alert if gap_count else None}


def check_topic_config(kafka_admin: KafkaAdmin) -> AlertsByKey:
    """Return an alert for each setting that is unsafe on any topic. Nothing is evaluated if Kafka is down."""
    try:
        problems = kafka_admin.find_topic_problems()
    except KafkaUnavailableError:
        return {}
    alerts_by_key: AlertsByKey = {}
    for setting in CHECKED_SETTINGS:
        key = f"topic-config:{setting}"
        matches = [problem for problem in problems if problem.setting == setting]
        alert = Alert(
            key,
            f"a Kafka topic is misconfigured ({setting})",
            "\n".join(problem.message for problem in matches),
            " ".join(f"{problem.topic}={problem.value}" for problem in matches),
        )
        alerts_by_key[key] = alert if matches else None
    return alerts_by_key


def check_disk_space(settings: Settings) -> AlertsByKey:
    total_bytes, _, free_bytes = shutil.disk_usage(settings.home)
    message = (
        f"{free_bytes / 1e9:.1f} GB is free in {settings.home}. Lower STROOMLIJN_RAW_RETENTION_DAYS and run "
        "`stroomlijn maintain`, or move the archive with STROOMLIJN_ARCHIVE_DIR."
    )
    is_full = free_bytes < min(total_bytes * _MIN_FREE_FRACTION, _SUFFICIENT_FREE_BYTES)
    return {"disk": Alert("disk", "the disk is nearly full", message) if is_full else None}


def run_stateless_checks(cursor: Cursor, settings: Settings) -> AlertsByKey:
    """Run the checks that need no earlier sample."""
    return (
        check_source_freshness(cursor, settings)
        | check_dead_letters(cursor)
        | check_message_loss(cursor)
        | check_disk_space(settings)
    )


def report_check_results(settings: Settings, alerts_by_key: AlertsByKey) -> None:
    resolved_keys = [key for key, alert in alerts_by_key.items() if not alert]
    alerts.update_alerts(settings, filter(None, alerts_by_key.values()), resolved_keys)


class HealthMonitor:
    """Runs all health checks, including the stateful ones: outages, lag and the scheduler's heartbeat."""

    def __init__(self) -> None:
        self._started_at = time.monotonic()
        self._offset_samples: deque[tuple[float, TopicEndOffsets]] = deque()
        self._failure_counts = {"kafka": 0, "postgres": 0}
        self._database_alert_sent_at: float | None = None

    def run_checks(self, settings: Settings) -> None:
        alerts_by_key = self._check_kafka(settings)
        try:
            with open_transaction(settings) as cursor:
                cursor.execute("set local statement_timeout = '1min'")
                alerts_by_key |= run_stateless_checks(cursor, settings)
                alerts_by_key |= self._check_lag(cursor, settings) | self._check_scheduler(cursor, settings)
                mark_killed_runs(cursor)
        except alerts.DATABASE_ERRORS as error:
            self._update_database_alert(settings, str(error).strip())
        else:
            self._update_database_alert(settings, None)
            report_check_results(settings, alerts_by_key)

    def _check_kafka(self, settings: Settings) -> AlertsByKey:
        try:
            kafka_admin = KafkaAdmin(settings)
            self._offset_samples.append((time.monotonic(), get_end_offsets(kafka_admin)))
        except StroomlijnError as error:
            self._failure_counts["kafka"] += 1
            is_down = self._failure_counts["kafka"] >= _OUTAGE_FAILURE_COUNT
            # The topics may have been recreated by the time Kafka is available again.
            self._offset_samples.clear()
            return {"kafka": Alert("kafka", "Kafka is down", str(error))} if is_down else {}
        self._failure_counts["kafka"] = 0
        return {"kafka": None} | check_topic_config(kafka_admin)

    def _check_lag(self, cursor: Cursor, settings: Settings) -> AlertsByKey:
        """Alert if a message published more than `settings.max_lag_seconds` ago is not yet ingested."""
        cutoff, samples = time.monotonic() - settings.max_lag_seconds, self._offset_samples
        while len(samples) > 1 and samples[1][0] <= cutoff:
            samples.popleft()
        if not samples or samples[0][0] > cutoff:
            return {}
        old_offsets, current_offsets = samples[0][1], samples[-1][1]
        comparable_offsets = {
            topic: end_offsets
            for topic, end_offsets in old_offsets.items()
            if end_offsets[0] == current_offsets[topic][0]
        }
        if not settings.max_lag_seconds or not any(compute_lag(cursor, comparable_offsets).values()):
            return {"lag": None}
        lag_count = sum(compute_lag(cursor, current_offsets).values())
        lines = [
            f"{lag_count:,} messages wait, some for over {settings.max_lag_seconds:g} s. "
            "See `stroomlijn logs stream`, or add workers with `stroomlijn up --workers N`."
        ]
        with suppress(KafkaUnavailableError):
            # A key is a meter id, which must not be sent to a receiver or outlive an erasure.
            transactions = find_open_transactions(settings, KafkaAdmin(settings))
            lines += [replace(transaction, key=None).message for transaction in transactions]
        message = "\n".join(lines)
        return {"lag": Alert("lag", "the stream lags behind Kafka", message, str(len(str(lag_count))))}

    def _check_scheduler(self, cursor: Cursor, settings: Settings) -> AlertsByKey:
        max_silence_seconds = settings.max_lag_seconds
        if not max_silence_seconds or not fetch_value(cursor, "select to_regclass('airflow.job')"):
            return {"scheduler": None}
        if (uptime_seconds := time.monotonic() - self._started_at) < max_silence_seconds:
            return {}
        # A scheduler that was stopped cleanly before this watchdog started is not expected to run.
        last_heartbeat_at = fetch_value(
            cursor,
            """
            select latest_heartbeat from (
                select * from airflow.job where job_type = 'SchedulerJob'
                order by latest_heartbeat desc limit 1
            ) as newest
            where latest_heartbeat < now() - %s and (state <> 'success' or latest_heartbeat > now() - %s)
            """,
            [timedelta(seconds=max(max_silence_seconds, 15)), timedelta(seconds=uptime_seconds)],
        )
        if not last_heartbeat_at:
            return {"scheduler": None}
        message = (
            f"Its last heartbeat was at {last_heartbeat_at:%Y-%m-%d %H:%M} UTC, so no DAG runs. "
            "See `stroomlijn logs airflow`, and run `stroomlijn up`."
        )
        return {"scheduler": Alert("scheduler", "Airflow's scheduler is dead", message)}

    def _update_database_alert(self, settings: Settings, error_message: str | None) -> None:
        """Send or resolve the PostgreSQL outage alert, whose state is in memory instead of ops.alerts."""
        title, sent_at = "PostgreSQL is down", self._database_alert_sent_at
        self._failure_counts["postgres"] = self._failure_counts["postgres"] + 1 if error_message else 0
        if not error_message and sent_at is not None:
            alerts.send_notification(settings, title, "The warehouse did not answer.", is_resolved=True)
            self._database_alert_sent_at = None
        is_due = sent_at is None or time.monotonic() - sent_at > timedelta(days=1).total_seconds()
        if error_message and is_due and self._failure_counts["postgres"] >= _OUTAGE_FAILURE_COUNT:
            is_sent = (
                alerts.send_notification(settings, title, error_message).delivered_count
                or not settings.alert_urls
            )
            self._database_alert_sent_at = time.monotonic() if is_sent else sent_at
