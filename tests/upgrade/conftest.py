"""The stages of an upgrade.

A stage that modifies the upgraded instance depends on the previous stage and returns what it observed.
The stages therefore run in one order, whichever tests are selected and in whatever order.
"""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.platform import REPOSITORY_DIRECTORY
from tests.upgrade.instance import Instance
from tests.upgrade.meter_files import (
    CURRENT_INTERVAL_START,
    ERASED_METER_ID,
    HISTORY_END,
    INTERVAL,
    RETAINED_METER_IDS,
    write_readings,
)
from tests.upgrade.population import create_logins, populate_instance
from tests.upgrade.relations import LOG_RELATIONS, count_readable_rows, fetch_public_columns, fetch_snapshot
from tests.upgrade.releases import CHECKOUT_BIN_DIRECTORY, RELEASES, install_release


@dataclass(frozen=True)
class Observation:
    """The state of an instance after one stage."""

    snapshot: dict
    readable_row_counts: dict
    batch_counts: dict | None


@dataclass(frozen=True)
class Baseline:
    """What the released version stored."""

    instance_directory: Path
    backup_directory: Path
    columns_by_relation: dict
    login_urls: dict
    observation: Observation
    checkpoint_count: int
    unconsumed_reading_count: int


def observe_instance(instance, columns_by_relation, login_urls, batch_counts=None):
    relations = columns_by_relation.keys() - LOG_RELATIONS
    return Observation(
        fetch_snapshot(instance, columns_by_relation),
        {login: count_readable_rows(url, relations) for login, url in login_urls.items()},
        batch_counts,
    )


@pytest.fixture(scope="module", params=RELEASES, ids=lambda release: release.version)
def baseline(request, tmp_path_factory):
    """An instance and a backup written by the released version, which is stopped afterwards."""
    release, directory = request.param, tmp_path_factory.mktemp("released")
    install_release(release)
    instance = Instance(directory / "instance", release.bin_directory)
    try:
        populate_instance(instance, release, directory)
        login_urls = create_logins(instance)
        instance.run_command("backup", directory / "backup")
        # The worker is stopped, so these readings stay in Kafka until the checkout's worker consumes them.
        path = write_readings(
            directory / "unconsumed.csv",
            RETAINED_METER_IDS,
            HISTORY_END + INTERVAL,
            CURRENT_INTERVAL_START - INTERVAL,
        )
        unconsumed_reading_count = instance.run_json_command("meters", "import", path)["published"]
        columns_by_relation = fetch_public_columns(instance)
        return Baseline(
            instance.directory,
            directory / "backup",
            columns_by_relation,
            login_urls,
            observe_instance(instance, columns_by_relation, login_urls),
            instance.fetch_value("select count(*) from live.meter_checkpoints"),
            unconsumed_reading_count,
        )
    finally:
        instance.run_command("down")


@contextmanager
def start_with_checkout(instance_directory):
    """Yield the instance in `instance_directory` with PostgreSQL started by the checkout."""
    instance = Instance(instance_directory, CHECKOUT_BIN_DIRECTORY, python_path=REPOSITORY_DIRECTORY)
    try:
        instance.run_command("up", "--only", "postgres")
        yield instance
    finally:
        instance.run_command("down")


@pytest.fixture(scope="module")
def upgraded_instance(baseline):
    with start_with_checkout(baseline.instance_directory) as instance:
        yield instance


@pytest.fixture(scope="module")
def after_upgrade(baseline, upgraded_instance):
    return observe_instance(upgraded_instance, baseline.columns_by_relation, baseline.login_urls)


@pytest.fixture(scope="module")
def after_upgrade_batch(baseline, upgraded_instance, after_upgrade):
    counts = upgraded_instance.run_json_command("batch")
    return observe_instance(upgraded_instance, baseline.columns_by_relation, baseline.login_urls, counts)


@pytest.fixture(scope="module")
def after_rebuild(baseline, upgraded_instance, after_upgrade_batch):
    counts = upgraded_instance.run_json_command("batch", "--only", "meters", "--rebuild")
    return observe_instance(upgraded_instance, baseline.columns_by_relation, baseline.login_urls, counts)


@pytest.fixture(scope="module")
def after_worker_start(baseline, upgraded_instance, after_rebuild):
    upgraded_instance.run_command("up", "--only", "kafka,stream")
    upgraded_instance.run_command("wait")
    return observe_instance(upgraded_instance, baseline.columns_by_relation, baseline.login_urls)


@pytest.fixture(scope="module")
def resumed_instance(upgraded_instance, after_worker_start, tmp_path_factory):
    """The upgraded instance in its final state, after an import and a batch by the checkout.

    The import repeats stored readings, adds one interval, and includes the erased meter.
    """
    path = write_readings(
        tmp_path_factory.mktemp("input") / "overlapping.csv",
        [*RETAINED_METER_IDS, ERASED_METER_ID],
        HISTORY_END - 4 * INTERVAL,
        CURRENT_INTERVAL_START,
    )
    upgraded_instance.run_command("meters", "import", path)
    upgraded_instance.run_command("wait")
    upgraded_instance.run_command("down", "--only", "stream,kafka")
    upgraded_instance.run_command("batch", "--only", "meters")
    return upgraded_instance


@pytest.fixture(scope="module")
def airflow_instance(resumed_instance):
    resumed_instance.run_command("up", "--only", "airflow")
    return resumed_instance


@pytest.fixture(scope="module")
def restored_instance(baseline, tmp_path_factory):
    with start_with_checkout(tmp_path_factory.mktemp("restored") / "instance") as instance:
        instance.run_command("restore", baseline.backup_directory)
        yield instance


@pytest.fixture(scope="module")
def after_restore(baseline, restored_instance):
    return observe_instance(restored_instance, baseline.columns_by_relation, login_urls={})


@pytest.fixture(scope="module")
def after_restore_batch(baseline, restored_instance, after_restore):
    counts = restored_instance.run_json_command("batch")
    return observe_instance(restored_instance, baseline.columns_by_relation, {}, counts)
