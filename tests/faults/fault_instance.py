"""An instance for fault injection, separate from the one that the other tests share."""

import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.platform import Platform


@contextmanager
def start_isolated_platform(instance_directory):
    """Start Kafka, PostgreSQL and two workers in `instance_directory`, and yield the platform.

    If the user may mount file systems, the directory is a tmpfs, so that `fill_disk` can resize it.
    """
    instance_directory.mkdir()
    platform = Platform(instance_directory)
    with ExitStack() as stack:
        mount_command = ["mount", "-t", "tmpfs", "-o", "size=80%,mode=700", "tmpfs", instance_directory]
        if not subprocess.run(mount_command, capture_output=True).returncode:
            stack.callback(subprocess.run, ["umount", "--lazy", instance_directory], check=True)
        stack.callback(platform.run_command, "down")
        (instance_directory / "settings.env").write_text("STROOMLIJN_CBS_URL=http://127.0.0.1:9\n")
        platform.run_command("up", "--only", "kafka,postgres,stream", "--workers", 2)
        yield platform
