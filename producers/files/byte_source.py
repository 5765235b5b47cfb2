"""The decompressed bytes of an input file."""

import gzip
import io
import zlib
from collections.abc import Buffer, Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import override

from producers.files.report import FileRejectedError

# Exports compress at most about 50 times; a repeated line compresses over 300 times.
MAX_COMPRESSION_RATIO = 200
_MIN_CHECKED_BYTE_COUNT = 32 << 20
LEADING_BYTE_COUNT = 1 << 16


class _ObservedReader(io.RawIOBase):
    """Passes the size of each read from `source` to `on_read`."""

    def __init__(self, source: io.BufferedIOBase, on_read: Callable[[int], None]) -> None:
        self._source, self._on_read = source, on_read
        self.byte_count = 0

    @override
    def readable(self) -> bool:
        return True

    @override
    def readinto(self, buffer: Buffer) -> int:
        byte_count = self._source.readinto(buffer)
        self.byte_count += byte_count
        self._on_read(byte_count)
        return byte_count


@contextmanager
def open_byte_source(path: Path, on_progress: Callable[[int], None]) -> Iterator[io.BufferedReader]:
    """Yield a reader of `path`, decompressed if it is gzipped. Its first `peek` gives LEADING_BYTE_COUNT.

    `on_progress` receives each increment in bytes read from `path`. Raise FileRejectedError for an I/O or
    decompression error inside the context.
    """

    def check_compression_ratio(_: int) -> None:
        if content.byte_count > max(_MIN_CHECKED_BYTE_COUNT, MAX_COMPRESSION_RATIO * stored.byte_count):
            raise FileRejectedError(
                f"the file decompresses to over {MAX_COMPRESSION_RATIO} times its size, which is the limit. "
                "If it holds meter data, decompress it first."
            )

    try:
        with path.open("rb") as file:
            content = stored = _ObservedReader(file, on_progress)
            if file.peek(2).startswith(b"\x1f\x8b"):
                content = _ObservedReader(gzip.GzipFile(fileobj=stored), check_compression_ratio)
            yield io.BufferedReader(content, LEADING_BYTE_COUNT)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FileRejectedError(f"the gzipped file is corrupt ({error}).") from None
    except OSError as error:
        raise FileRejectedError(f"{error}.") from None
