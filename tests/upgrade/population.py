"""Fill an instance with every kind of stored state, through the commands of a released version."""

import subprocess
from datetime import timedelta

from tests.upgrade import meter_files
from tests.upgrade.cbs_files import write_cbs_tables
from tests.upgrade.meter_files import ERASED_METER_ID, HISTORY_END, HISTORY_START, RETAINED_METER_IDS
from tests.upgrade.user_code import run_user_dag, write_user_code

RELEASED_RUN_ID = "before_upgrade"


def populate_instance(instance, release, input_directory):
    """Load and settle data in two batches, archive a week and run a DAG. Kafka and PostgreSQL stay up."""
    instance.run_command("up", "--only", "kafka,postgres,stream")
    write_user_code(instance.directory)
    _publish_meter_history(instance, input_directory)
    _publish_cbs_release(instance, release, input_directory, "2025-06-01", base_value=100)
    instance.run_command("wait")
    instance.run_command("batch")

    # The second batch records settlement changes, CBS revisions and new versions in dbt's snapshots.
    _publish_cbs_release(instance, release, input_directory, "2025-12-01", base_value=110)
    edit_options = ["--date", f"{HISTORY_END - timedelta(days=2):%F}", "--import-kwh", 8]
    edit_options += ["--by", "operator", "--reason", "The logger was offline"]
    instance.run_command("meters", "edit", "--meter", meter_files.USAGE_METER_ID, *edit_options)
    instance.run_command("wait")
    instance.run_command("meters", "forget", ERASED_METER_ID, "--yes")
    instance.run_command("batch")

    # With every load checkpointed, the next worker cannot rebuild its state by replaying `raw`.
    instance.wait_for_query("select bool_and(checkpoint_load_id >= last_load_id) from live.meter_state")
    instance.run_command("down", "--only", "stream")
    instance.run_command("maintain", "--only", "archive", "--keep-days", 2)
    instance.run_command("quality")

    instance.run_command("up", "--only", "airflow")
    assert run_user_dag(instance, RELEASED_RUN_ID) == "success"
    instance.run_command("down", "--only", "airflow,watchdog")


def create_logins(instance):
    """Return the database URLs of a new analyst, a new operator and the public role."""
    arguments_by_login = {
        "analyst": ["add", "analyst_1", "--municipality", meter_files.MUNICIPALITY_CODE],
        "operator": ["add", "operator_1", "--operator"],
        "public": ["show-login", "public"],
    }
    return {
        login: instance.run_json_command("users", *arguments)["url"]
        for login, arguments in arguments_by_login.items()
    }


def _publish_meter_history(instance, input_directory):
    registrations_path = meter_files.write_registrations(input_directory / "registrations.csv")
    instance.run_command("meters", "register", registrations_path)
    readings_path = meter_files.write_readings(
        input_directory / "readings.csv",
        [*RETAINED_METER_IDS, ERASED_METER_ID],
        HISTORY_START,
        HISTORY_END,
        zero_timestamps=[HISTORY_START + timedelta(days=1), HISTORY_END - timedelta(days=1)],
    )
    usage_path = meter_files.write_usage(input_directory / "usage.csv")
    instance.run_command("meters", "import", readings_path, usage_path)
    period_options = ["--from", HISTORY_START.isoformat(), "--to", HISTORY_END.isoformat()]
    instance.run_command("meters", "simulate", "--meters", 3, "--faults", *period_options)
    # No `stroomlijn` command publishes an invalid event, which a dead letter requires.
    subprocess.run(
        ["kcat", "-P", "-b", instance.exported_variables["STROOMLIJN_KAFKA"], "-t", "meter.readings"],
        input=b'{"meter_id": "invalid", "read_at": "yesterday"}\n',
        check=True,
    )


def _publish_cbs_release(instance, release, input_directory, modified_date, base_value):
    tables_directory = input_directory / f"cbs-{modified_date}"
    write_cbs_tables(tables_directory, release.source_directory, modified_date, base_value)
    instance.run_command("cbs", "replay", "--from", tables_directory)
