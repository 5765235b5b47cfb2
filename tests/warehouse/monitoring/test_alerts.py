import json
import subprocess
import sys
from functools import partial

import pytest

from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.kafka_admin import KafkaAdmin
from tests.support.alert_servers import MockSmtpServer, MockWebhookServer, serve_in_background
from tests.support.platform import wait_until
from warehouse.monitoring.alerts import Alert, update_alerts
from warehouse.monitoring.health_checks import HealthMonitor
from warehouse.monitoring.job_runs import record_job_run

ALERT = Alert("example", "example alert", "Near the meter: <b>'€'</b>.")
UNREACHABLE_DATABASE_URL = "postgresql://nobody@127.0.0.1:{}/none"


@pytest.fixture
def webhook(warehouse):
    warehouse.fetch_rows(
        "truncate ops.alerts, ops.runs, raw.dead_letters, raw.stream_losses, raw.pending_loads, "
        "live.stream_minute cascade"
    )
    with serve_in_background(MockWebhookServer()) as server:
        yield server


@pytest.fixture
def settings(warehouse, webhook):
    return warehouse.settings.model_copy(update={"alert_urls": webhook.url})


def test_an_alert_is_sent_once_then_daily_and_when_it_resolves(warehouse, settings, webhook):
    update_alerts(settings, [ALERT])
    update_alerts(settings, [ALERT])
    assert webhook.titles == ["example alert"]
    assert webhook.get_message("example alert") == ALERT.message

    warehouse.fetch_rows("update ops.alerts set notified_at = now() - interval '25 hours'")
    update_alerts(settings, [ALERT])
    update_alerts(settings, resolved_keys=["example"])
    update_alerts(settings, resolved_keys=["example"])
    assert webhook.titles == ["example alert", "example alert", "Resolved: example alert"]


def test_an_alert_waits_for_a_receiver_that_is_down(warehouse, settings, webhook):
    webhook.is_unavailable = True
    update_alerts(settings, [ALERT])
    [stored_alert] = json.loads(warehouse.run_command("alerts", "--format", "json").stdout)
    assert "Receiver 1" in stored_alert["delivery_error"]

    webhook.is_unavailable = False
    update_alerts(settings)
    assert webhook.titles == ["example alert"]


def test_an_alert_is_sent_while_the_database_is_down(settings, webhook):
    url = UNREACHABLE_DATABASE_URL.format(settings.instance_directory.get_port("unused"))
    update_alerts(settings.model_copy(update={"database_url": url}), [ALERT])
    assert webhook.titles == ["example alert"]


def test_webhook_and_mail_together(warehouse, webhook):
    with serve_in_background(MockSmtpServer()) as mailbox:
        warehouse.run_command(
            "alerts", "test", STROOMLIJN_ALERT_URLS=f"{webhook.url}?token=abc,{mailbox.url}"
        )
    [mail] = mailbox.received_messages
    assert (mail["To"], mail["Subject"]) == ("ops@example.org", "Stroomlijn: test")
    assert [alert["path"] for alert in webhook.received_messages] == ["/hook?token=abc"]


def test_an_invalid_url_is_rejected_without_being_printed(warehouse):
    completed_process = warehouse.run_command(
        "up", "--only", "watchdog", check=False, STROOMLIJN_ALERT_URLS="nonsense://s3cret"
    )
    assert completed_process.returncode == 1
    assert "Address 1 of STROOMLIJN_ALERT_URLS" in completed_process.stderr
    assert "s3cret" not in completed_process.stderr


def test_a_failed_run_alerts_and_the_next_success_resolves_it(warehouse, settings, webhook):
    with pytest.raises(StroomlijnError), record_job_run(settings, "meters"):
        raise StroomlijnError("The sums differ.")
    with record_job_run(settings, "meters") as run:
        run.counts["events"] = 3

    assert warehouse.fetch_rows("select status, error, counts from ops.runs order by id") == [
        ("failed", "The sums differ.", {}),
        ("succeeded", None, {"events": 3}),
    ]
    assert webhook.titles == ["the meters run failed", "Resolved: the meters run failed"]


def test_a_killed_run_is_distinguished_from_a_running_one(warehouse, settings, webhook):
    script = (
        "from stroomlijn.core.config import load_settings\n"
        "from warehouse.monitoring.job_runs import record_job_run\n"
        "with record_job_run(load_settings(), 'meters'): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], env=warehouse.environment, **pipes) as job:
        job.stdout.readline()
        HealthMonitor().run_checks(settings)
        assert (warehouse.fetch_value("select status from ops.runs"), webhook.titles) == ("running", [])
        job.kill()
    wait_until(lambda: HealthMonitor().run_checks(settings) or webhook.titles)
    assert webhook.titles == ["the meters run was killed"]
    assert warehouse.fetch_value("select status from ops.runs") == "killed"


@pytest.mark.parametrize(
    ("title", "insert_sql", "passing_age", "failing_age"),
    [
        (
            "no meter data is arriving",
            "insert into live.stream_minute values (now() - %s::interval, 'meter.readings', 1, 1, 0, 0, 0)",
            "5 hours",
            "7 hours",
        ),
        (
            "the settled figures are stale",
            "insert into raw.pending_loads (topic, events, loaded_at) values ('t', 1, now() - %s::interval)",
            "25 hours",
            "27 hours",
        ),
        (
            "there are dead letters",
            "insert into raw.dead_letters "
            "(received_at, topic, kafka_partition, kafka_offset, payload, reason) "
            "values (now() - %s::interval, 't', 0, 0, 'x', 'not JSON')",
            "25 hours",
            "1 minute",
        ),
        (
            "Kafka lost messages before they landed",
            "insert into raw.stream_losses values (now() - %s::interval, 't', 0, 0, 5, 'expired')",
            "4 days",
            "1 minute",
        ),
    ],
    ids=["readings", "settlement", "dead letters", "losses"],
)
def test_the_watchdog_alerts_past_each_limit(
    warehouse, settings, webhook, title, insert_sql, passing_age, failing_age
):
    table = insert_sql.split()[2]
    for age, expected in (
        (passing_age, []),
        (failing_age, [title]),
        (passing_age, [title, f"Resolved: {title}"]),
    ):
        warehouse.fetch_rows(f"truncate {table}; {insert_sql}", [age])
        HealthMonitor().run_checks(settings)
        assert webhook.titles == expected


@pytest.mark.parametrize(("server", "title"), [("kafka", "Kafka is down"), ("db", "PostgreSQL is down")])
def test_an_outage_alerts_once_at_the_third_failure(settings, webhook, monkeypatch, server, title):
    monkeypatch.setattr(
        "warehouse.monitoring.health_checks.KafkaAdmin",
        partial(KafkaAdmin, timeout_seconds=0.2 if server == "kafka" else 5),
    )
    port = settings.instance_directory.get_port("unused")
    overrides = (
        {"kafka": f"127.0.0.1:{port}"}
        if server == "kafka"
        else {"database_url": UNREACHABLE_DATABASE_URL.format(port)}
    )
    monitor, alert_counts = HealthMonitor(), []
    for _ in range(4):
        monitor.run_checks(settings.model_copy(update=overrides))
        alert_counts.append(len(webhook.titles))
    monkeypatch.undo()
    monitor.run_checks(settings)
    assert alert_counts == [0, 0, 1, 1]
    assert webhook.titles == [title, f"Resolved: {title}"]


def test_the_service_detects_lag_with_no_scheduler_and_no_worker(warehouse, webhook):
    limits = "STROOMLIJN_WATCH_SECONDS=0.2\nSTROOMLIJN_MAX_LAG_SECONDS=1\n"
    (warehouse.instance_directory / "settings.env").write_text(
        f"STROOMLIJN_ALERT_URLS={webhook.url}\n{limits}"
    )
    try:
        warehouse.run_command("up", "--only", "watchdog")
        warehouse.run_command("meters", "simulate", "--meters", 1, "--days", 1)
        wait_until(lambda: "the stream lags behind Kafka" in webhook.titles)
        warehouse.run_command("up", "--only", "stream")
        wait_until(lambda: "Resolved: the stream lags behind Kafka" in webhook.titles)
    finally:
        (warehouse.instance_directory / "settings.env").unlink()
        warehouse.run_command("down", "--only", "stream,watchdog")
