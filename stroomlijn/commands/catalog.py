"""`stroomlijn catalog`."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import click

from stroomlijn.commands.options import get_settings
from stroomlijn.commands.progress import show_spinner
from stroomlijn.core.errors import StroomlijnError


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="The port on 127.0.0.1; 0 selects a free port."
)
@click.option(
    "--to",
    "output_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save it as one HTML file instead.",
)
def catalog(port: int, output_path: Path | None) -> None:
    """Serve dbt's site of every model, column and test, with their lineage, until Ctrl-C.

    \b
    Example:
      stroomlijn catalog --port 8081
    """
    from functools import partial
    from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
    from tempfile import TemporaryDirectory

    from warehouse.batch.dbt_runner import DbtRunner

    with show_spinner("Generating the catalog"):
        DbtRunner(get_settings()).run_command("docs", "generate", "--static", "--no-compile")
    index_path = Path(os.environ["DBT_TARGET_PATH"], "static_index.html")
    try:
        if output_path:
            shutil.copyfile(index_path, output_path)
            return
        # Serve a copy from a temporary directory, so that dbt's other artifacts are not exposed.
        with TemporaryDirectory() as temporary_directory:
            shutil.copyfile(index_path, Path(temporary_directory, "index.html"))
            handler = partial(SimpleHTTPRequestHandler, directory=temporary_directory)
            with ThreadingHTTPServer(("127.0.0.1", port), handler) as server, suppress(KeyboardInterrupt):
                click.echo(f"The catalog is at http://127.0.0.1:{server.server_port}/")
                server.serve_forever()
    except OSError as error:
        target, option_name = (output_path, "--to") if output_path else (f"port {port}", "--port")
        raise StroomlijnError(
            f"Cannot use {target} ({error.strerror}): choose another value for {option_name}."
        ) from None
