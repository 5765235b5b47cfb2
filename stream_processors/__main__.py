"""One worker process: `python -m stream_processors PORT`, as `stroomlijn serve stream-0` starts it."""

import sys

from stream_processors.app import run_worker
from stroomlijn.core.config import load_settings

run_worker(load_settings(), int(sys.argv[1]))
