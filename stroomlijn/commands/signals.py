"""Graceful shutdown of a command on SIGINT and SIGTERM."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event


@contextmanager
def handle_stop_signals() -> Iterator[Event]:
    """Yield an event that SIGINT or SIGTERM sets. The same signal a second time kills the process."""
    stop_event = Event()
    previous_handlers = {
        signal_number: signal.getsignal(signal_number) for signal_number in (signal.SIGINT, signal.SIGTERM)
    }

    def request_stop(signal_number: int, _: object) -> None:
        stop_event.set()
        signal.signal(signal_number, signal.SIG_DFL)

    for signal_number in previous_handlers:
        signal.signal(signal_number, request_stop)
    try:
        yield stop_event
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
