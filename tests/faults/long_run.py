"""Inject many faults during many readings: `make faults`. Exit with 1 if a reading is lost or duplicated."""

import argparse
import math
import tempfile
import time
from collections import Counter
from datetime import timedelta
from pathlib import Path

from tests.faults import faults
from tests.faults.fault_instance import start_isolated_platform
from tests.faults.seeds import derive_seed
from tests.faults.stream import HISTORY_DURATION, ReadingStream

READING_INTERVAL = timedelta(minutes=1)
# The stream holds this many times `--readings`, so that it is not exhausted before the last fault.
READING_HEADROOM_FACTOR = 1.15
INITIAL_FAULT_ESTIMATE_SECONDS = 10
# These wait for a JVM to start or for a session timeout, so they are drawn less often.
SLOW_FAULT_INJECTORS = (faults.kill_broker, faults.fill_disk, faults.delete_kafka_data, faults.pause_worker)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--faults", dest="fault_count", type=int, default=200, help="minimum number of faults"
    )
    parser.add_argument(
        "--readings", dest="reading_count", type=int, default=20_000_000, help="minimum number of readings"
    )
    parser.add_argument("--seed", type=int, default=1, help="seed of the fleet and of the faults")
    parser.add_argument(
        "--first-fault",
        dest="first_fault_index",
        type=int,
        default=1,
        help="index of the first fault, to repeat part of a run that had the same --seed",
    )
    return parser.parse_args()


def inject_faults(stream, arguments):
    """Inject faults until `arguments.fault_count` and `arguments.reading_count` are both reached.

    A fault's type and delays depend only on `arguments.seed` and its index. Return the count per injector.
    """
    injectors = [
        injector
        for injector in faults.FAULT_INJECTORS
        if injector is not faults.fill_disk or stream.platform.instance_directory.is_mount()
    ]
    weights = [1 if injector in SLOW_FAULT_INJECTORS else 4 for injector in injectors]
    meter_count, fault_counts, started_at = len(stream.fleet), Counter(), time.monotonic()
    while (
        fault_counts.total() < arguments.fault_count
        or stream.published_interval_count * meter_count < arguments.reading_count
    ):
        injected_count = fault_counts.total()
        fault_index = arguments.first_fault_index + injected_count
        stream.rng.seed(derive_seed(arguments.seed, fault_index))

        # Distribute the remaining readings over the remaining faults. The delay is halved because
        # publishing is also blocked during some faults.
        elapsed_seconds = time.monotonic() - started_at
        seconds_per_fault = (elapsed_seconds + INITIAL_FAULT_ESTIMATE_SECONDS) / (injected_count + 1)
        remaining_seconds = max(arguments.fault_count - injected_count, 1) * seconds_per_fault
        remaining_interval_count = max(
            arguments.reading_count / meter_count - stream.published_interval_count, 1
        )
        stream.publish_delay_seconds = min(1, remaining_seconds / remaining_interval_count / 2)
        stream.wait_for_traffic()
        assert not stream.is_exhausted, (
            f"--readings {arguments.reading_count} were exhausted after {injected_count} of "
            f"{arguments.fault_count} faults: increase --readings"
        )

        [injector] = stream.rng.choices(injectors, weights)
        published_count = stream.published_interval_count * meter_count
        print(f"{fault_index}: {injector.__name__}, after {published_count:,} readings", flush=True)
        try:
            injector(stream)
        except Exception as error:
            error.add_note(
                f'Repeat this fault with: make faults ARGS="--seed {arguments.seed} '
                f'--first-fault {fault_index} --faults 1 --readings 100000"'
            )
            raise
        fault_counts[injector.__name__] += 1
    return fault_counts


def main():
    arguments, started_at = parse_arguments(), time.monotonic()
    print(f"Seed {arguments.seed}.", flush=True)
    interval_count = HISTORY_DURATION // READING_INTERVAL
    meter_count = math.ceil(arguments.reading_count * READING_HEADROOM_FACTOR / interval_count)
    with (
        tempfile.TemporaryDirectory() as directory,
        start_isolated_platform(Path(directory, "home")) as platform,
    ):
        with ReadingStream(
            platform, arguments.seed, meter_count, READING_INTERVAL.seconds, intervals_per_second=1
        ) as stream:
            fault_counts = inject_faults(stream, arguments)
        mismatches = stream.find_mismatches()
        assert not mismatches, f"with --seed {arguments.seed}, these checks failed: {mismatches}"
        platform.run_command("batch", "--only", "meters")
        stream.assert_settled_totals_match()
    print(f"{fault_counts.total()} faults: {dict(fault_counts)}")
    print(f"{stream.published_interval_count * meter_count:,} readings were sent among them.")
    print(f"Raw, live and settled equal the truth. {time.monotonic() - started_at:.0f} s.")


if __name__ == "__main__":
    main()
