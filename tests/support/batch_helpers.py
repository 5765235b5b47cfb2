"""Helpers for tests of batch runs and DAGs."""

import shlex
import subprocess
import sys
import threading
from contextlib import contextmanager

from producers.cbs.synthetic_balance import write_synthetic_balance
from tests.support.alert_servers import MockWebhookServer, serve_in_background
from tests.support.statline import MockStatLineServer

METER_TOTALS_QUERY = """
select meter_id, sum(import_wh)::bigint, sum(export_wh)::bigint, sum(gas_dm3)::bigint
from marts.agg_meter_daily group by meter_id order by meter_id
"""
_METER_MARTS = (
    "marts.fct_meter_quarter_hour",
    "marts.agg_meter_daily",
    "marts.agg_meter_monthly",
    "marts.fct_area_quarter_hour",
    "marts.agg_municipality_daily",
)


def compute_expected_totals(fleet, start, end):
    """Return the expected rows of METER_TOTALS_QUERY for the usage of `fleet` from `start` to `end`."""
    return (
        fleet.compute_usage_totals(start, end).select("meter_id", "import_wh", "export_wh", "gas_dm3").rows()
    )


def compute_relation_digests(platform, *extra_relations):
    """Return the row count and the MD5 digest of each meter mart and of `extra_relations`, by name."""
    digest_query = "select count(*), md5(string_agg(entry::text, '' order by entry::text)) from {} as entry"
    return {
        relation: platform.fetch_rows(digest_query.format(relation))[0]
        for relation in (*_METER_MARTS, *extra_relations)
    }


@contextmanager
def start_mock_services(platform, cbs_directory, **settings):
    """Start and yield a mock webhook and a mock StatLine that serves `cbs_directory`.

    Write their URLs and `settings` to the settings.env of `platform`. On exit, delete that file, and stop
    Airflow and the watchdog.
    """
    write_synthetic_balance(cbs_directory)
    with (
        serve_in_background(MockWebhookServer()) as webhook,
        MockStatLineServer(cbs_directory) as statline_server,
    ):
        settings |= {
            "alert_urls": webhook.url,
            "cbs_url": statline_server.url,
            "cbs_tables": "83140ENG",
            "cbs_attempts": 1,
        }
        settings_path = platform.instance_directory / "settings.env"
        settings_path.write_text(
            "".join(f"STROOMLIJN_{name.upper()}={value}\n" for name, value in settings.items())
        )
        try:
            yield webhook, statline_server
        finally:
            platform.run_command("down", "--only", "airflow,watchdog")
            settings_path.unlink()


def run_airflow_command(platform, *arguments):
    """Run `airflow` with `arguments` and the output of `stroomlijn env`; return the completed process."""
    variables = dict(
        assignment.split("=", 1) for assignment in shlex.split(platform.run_command("env").stdout)
    )
    return subprocess.run(
        [sys.executable, "-P", "-m", "airflow", *arguments],
        env=platform.environment | variables,
        capture_output=True,
        text=True,
    )


@contextmanager
def poll_query_results(platform, query):
    """Run `query` every 0.2 s, and yield a list to which each changed result is appended.

    An exception counts as a result. The query runs once more on exit.
    """
    results, stop_event = [platform.fetch_rows(query)], threading.Event()

    def poll_once():
        try:
            result = platform.fetch_rows(query)
        except Exception as error:
            result = repr(error)
        if result != results[-1]:
            results.append(result)

    def poll_until_stopped():
        while not stop_event.wait(0.2):
            poll_once()

    polling_thread = threading.Thread(target=poll_until_stopped)
    polling_thread.start()
    try:
        yield results
    finally:
        stop_event.set()
        polling_thread.join()
        poll_once()
