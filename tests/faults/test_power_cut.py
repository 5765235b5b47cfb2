"""A power failure: every process is killed, and the file system loses all unsynced writes."""

import fcntl
import os
import struct
import subprocess
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from producers.simulator import Fleet
from stroomlijn.stack.supervisor import Supervisor, terminate_processes
from tests.support.batch_helpers import METER_TOTALS_QUERY, compute_expected_totals
from tests.support.platform import Platform, wait_until

pytestmark = pytest.mark.slow

# The ioctl and flag that shut ext4 down without flushing its data or its journal.
EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH = 0x8004587D, struct.pack("I", 2)
END = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
START, MIDDLE = END - timedelta(days=2), END - timedelta(days=1)


class LoopDisk:
    """An ext4 file system on a loop device, which contains one instance directory."""

    def __init__(self, directory):
        self._image_path, self._mount_point = directory / "image", directory / "disk"
        self._mount_point.mkdir()
        self.platform = Platform(self._mount_point / "home")
        with self._image_path.open("wb") as image:
            image.truncate(2 << 30)
        subprocess.run(["mkfs.ext4", "-q", self._image_path], check=True, capture_output=True)
        self._mount_image()

    def simulate_power_failure(self):
        """Suspend all services, discard unsynced writes, kill the services, and remount."""
        broker = psutil.Process(
            Supervisor(self.platform.settings.instance_directory).get_process_ids()["kafka"]
        )
        processes = [broker.parent(), *broker.parent().children(recursive=True)]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        descriptor = os.open(self._mount_point, os.O_RDONLY)
        fcntl.ioctl(descriptor, EXT4_IOC_SHUTDOWN, EXT4_GOING_FLAGS_NOLOGFLUSH)
        os.close(descriptor)
        terminate_processes(processes, timeout_seconds=0)
        self.unmount_image()
        self._mount_image()

    def unmount_image(self):
        wait_until(
            lambda: not subprocess.run(["umount", self._mount_point], capture_output=True).returncode, 30
        )

    def _mount_image(self):
        subprocess.run(
            ["mount", "-o", "loop", self._image_path, self._mount_point], check=True, capture_output=True
        )


@pytest.fixture
def disk(tmp_path):
    try:
        loop_disk = LoopDisk(tmp_path)
    except FileNotFoundError, subprocess.CalledProcessError:
        pytest.skip("only root on Linux can mount the file system that this test shuts down")
    try:
        yield loop_disk
    finally:
        loop_disk.platform.run_command("down", check=False)
        loop_disk.unmount_image()


def test_up_recovers_and_no_acknowledged_reading_is_lost(disk):
    platform = disk.platform

    def simulate_readings(start, end):
        platform.run_command(
            "meters", "simulate", "--meters=50", "--from", start.isoformat(), "--to", end.isoformat()
        )

    # The first failure hits a newly created instance, whose readings are only in Kafka.
    platform.run_command("up", "--only", "kafka,postgres", "--workers", 1)
    simulate_readings(START, MIDDLE)
    disk.simulate_power_failure()
    platform.run_command("up", "--only", "kafka,postgres,stream")
    simulate_readings(MIDDLE + timedelta(minutes=15), END)
    disk.simulate_power_failure()
    platform.run_command("up", "--only", "kafka,postgres,stream")
    platform.run_command("wait")

    assert platform.fetch_value("select count(*) from raw.meter_readings") == 50 * (2 * 96 + 1)
    assert platform.fetch_rows("select reason from raw.stream_losses") == []
    platform.run_command("batch", "--only", "meters")
    assert platform.fetch_rows(METER_TOTALS_QUERY) == compute_expected_totals(Fleet(50), START, END)
