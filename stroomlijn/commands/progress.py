"""Progress bars and spinners on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress, ProgressColumn


@contextmanager
def show_progress_bars(*columns: ProgressColumn) -> Iterator[Progress]:
    """Yield a progress display with `columns` on standard error, disabled unless that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    ) as progress:
        yield progress


@contextmanager
def show_spinner(description: str) -> Iterator[Callable[[str], None]]:
    """Show a spinner labelled `description`, and yield a callback that sets the current step's text."""
    from rich.progress import SpinnerColumn, TextColumn, TimeElapsedColumn

    with show_progress_bars(
        SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    ) as progress:
        task_id = progress.add_task(description, total=None)
        yield lambda step: progress.update(task_id, description=f"{description}: {step}")
