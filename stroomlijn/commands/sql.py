"""`stroomlijn sql`."""

import os
import sys
from itertools import count

import click

from stroomlijn.commands.options import format_option, get_settings
from stroomlijn.commands.output import create_row_printer
from stroomlijn.core.errors import StroomlijnError


@click.command()
@click.argument("query")
@format_option
def sql(query: str, output_format: str) -> None:
    """Run one read-only query on the warehouse. Timestamps are shown in UTC.

    Rows are printed as they arrive, so a result can have any size. After an error the output is incomplete,
    and the exit code is 1.

    \b
    Example:
      stroomlijn sql "select * from marts.mart_energy_transition order by year" --format csv
    """
    from warehouse.access.read_only_query import open_read_only_query

    with open_read_only_query(get_settings(), query) as result:
        column_names = _deduplicate_column_names(result.column_names)
        printer = create_row_printer(column_names, result.is_numeric_column, output_format)
        try:
            result.stream_rows(printer.format_value, printer.print_batch)
            printer.finish_output()
        except OSError as error:
            # The interpreter flushes stdout at exit, which would fail again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if not isinstance(error, BrokenPipeError):
                raise StroomlijnError(f"Cannot write to standard output: {error.strerror}.") from None


def _deduplicate_column_names(names: list[str]) -> list[str]:
    """Add a numeric suffix to repeated `names` (sum, sum_2), so that they are distinct JSON keys."""
    distinct_names: list[str] = []
    for name in names:
        if name in distinct_names:
            candidates = (f"{name}_{suffix}" for suffix in count(2))
            name = next(candidate for candidate in candidates if candidate not in names + distinct_names)
        distinct_names.append(name)
    return distinct_names
