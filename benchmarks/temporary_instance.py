"""A temporary instance directory for one measurement, and command timing."""

import os
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from stroomlijn.core.config import Settings
from stroomlijn.demo import run_command
from stroomlijn.stack import lifecycle


@contextmanager
def create_temporary_instance(
    service_names: Collection[str] = ("kafka", "postgres", "stream"),
) -> Iterator[Settings]:
    """Start `service_names` in a temporary directory, and point STROOMLIJN_HOME at it until exit."""
    with tempfile.TemporaryDirectory(prefix="stroomlijn-") as directory, patch.dict(os.environ):
        for name in [name for name in os.environ if name.startswith("STROOMLIJN_") and "_TEST_" not in name]:
            del os.environ[name]
        os.environ["STROOMLIJN_HOME"] = directory
        settings = Settings(home=Path(directory).resolve())
        try:
            if service_names:
                lifecycle.start_services(settings, service_names)
            yield settings
        finally:
            lifecycle.stop_services(settings)


def time_command(*arguments: object) -> float:
    """Run `stroomlijn *arguments` and return its duration in seconds, start-up included."""
    started_at = time.perf_counter()
    run_command(*map(str, arguments))
    return time.perf_counter() - started_at
