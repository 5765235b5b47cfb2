"""Reading of telegram frames from a serial port, a TCP bridge, a file or standard input."""

import os
import re
import select
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from threading import Event
from typing import Any

import serial

from producers.p1.framing import TelegramFramer
from producers.p1.pipe_probe import Arrival
from stroomlijn.core.errors import StroomlijnError

# DSMR 4, 5 and eMUCS; and DSMR 2.2 and 3. A port is always opened as 8N1, which has the frame length of 7E1:
# the framer removes the parity bits.
_BAUD_RATES = (115_200, 9600)
# The slowest meters send every ten seconds. A bridge that loses power leaves an idle, half-open connection.
IDLE_TIMEOUT_SECONDS = 25.0
_RETRY_DELAYS_SECONDS = (0.2, 0.5, 1, 2, 5)
_INVALID_DATA_HINT = (
    ", though data arrives: check the baud rate, the cable, and whether the port is encrypted"
)
_BRIDGE_ADDRESS = re.compile(r"(?:tcp://|socket://)?\[?([\w.:-]+?)\]?:([0-9]{1,5})/?")


class P1Transport:
    def __init__(self, source: str, baud_rate: int | None, log: Callable[[str], None]) -> None:
        self._source, self._log = source, log
        self._baud_rates = [baud_rate] if baud_rate else list(_BAUD_RATES)
        self._bridge_match = _BRIDGE_ADDRESS.fullmatch(source)
        # Standard input and files are read to their end; a port or bridge is reopened.
        self.is_finite = source == "-" or Path(source).is_file()
        is_address = self._bridge_match and int(self._bridge_match[2]) < 65_536
        if not (self.is_finite or is_address or source.startswith("/dev/") or Path(source).is_char_device()):
            raise StroomlijnError(
                f"Invalid SOURCE {source!r}: expected a serial port such as /dev/ttyUSB0, tcp://HOST:PORT, "
                "or -."
            )

    def read_arrivals(self, stop_event: Event) -> Iterator[Arrival]:
        """Yield the frames of each poll, possibly none, until `stop_event` is set or a finite source ends.

        A port or bridge is reopened after an error, at the next baud rate if it timed out without a valid
        telegram. Raise StroomlijnError if a finite source cannot be read.
        """
        failure_count, last_error = 0, ""
        while not stop_event.is_set():
            framer, has_valid_frame = TelegramFramer(), False
            try:
                with self._open_source() as stream:
                    for frames, received_at in self._poll_source(stream.fileno(), framer, stop_event):
                        if not has_valid_frame and any(not frame.error for frame in frames):
                            has_valid_frame, failure_count, last_error = True, 0, ""
                            self._log(f"Reading telegrams from {self._source}.")
                        yield frames, received_at
            except OSError as error:
                if self.is_finite:
                    raise StroomlijnError(f"{self._source} cannot be read: {error}.") from None
                if str(error) != last_error:
                    self._log(f"{self._source}: {(last_error := str(error))}. Retrying until it responds.")
                if isinstance(error, TimeoutError) and not has_valid_frame:
                    self._baud_rates.append(self._baud_rates.pop(0))
                stop_event.wait(_RETRY_DELAYS_SECONDS[min(failure_count, len(_RETRY_DELAYS_SECONDS) - 1)])
                failure_count += 1
            if not stop_event.is_set():
                yield framer.flush_frames(), datetime.now(UTC)
            if self.is_finite:
                return

    def _open_source(self) -> AbstractContextManager[Any]:
        if self.is_finite:
            return nullcontext(sys.stdin) if self._source == "-" else Path(self._source).open("rb")
        if self._bridge_match:
            return socket.create_connection((self._bridge_match[1], int(self._bridge_match[2])), timeout=5)
        return serial.Serial(self._source, self._baud_rates[0], exclusive=True)

    def _poll_source(self, descriptor: int, framer: TelegramFramer, stop_event: Event) -> Iterator[Arrival]:
        last_valid_frame_at, has_invalid_data = time.monotonic(), False
        while not stop_event.is_set():
            frames = []
            if select.select([descriptor], [], [], 0.25)[0]:
                if not (data := os.read(descriptor, 1 << 16)):
                    if self.is_finite:
                        return
                    raise ConnectionError("the connection was closed")
                frames, has_invalid_data = framer.extract_frames(data), True
            yield frames, datetime.now(UTC)
            if any(not frame.error for frame in frames):
                last_valid_frame_at, has_invalid_data = time.monotonic(), False
            if not self.is_finite and time.monotonic() - last_valid_frame_at > IDLE_TIMEOUT_SECONDS:
                hint = _INVALID_DATA_HINT if has_invalid_data else ""
                raise TimeoutError(f"no valid telegram received for {IDLE_TIMEOUT_SECONDS:g} s{hint}")
