"""Run a long load test, and check that rate, memory and live table size stay constant."""

import json
import subprocess
import sys
from pathlib import Path

import click
import polars as pl

_SEGMENT_COUNT = 5
# The maximum ratio of the last segment to the second. The first segment is the warm-up.
_MAX_GROWTH_FACTOR = 1.1
# The live tables gain a row per municipality each minute, until those are trimmed after some hours.
_LIVE_MB_PER_MINUTE = 0.2


@click.command(context_settings={"show_default": True, "ignore_unknown_options": True})
@click.option("--minutes", type=click.FloatRange(0.25), default=20)
@click.option("--json", "json_path", type=click.Path(path_type=Path), help="Write the load test's JSON here.")
@click.argument("options", nargs=-1)
def main(minutes: float, json_path: Path | None, options: tuple[str, ...]) -> None:
    """OPTIONS go to `stroomlijn loadtest`, which here sends 100,000 readings a second from as many meters."""
    load_options = f"--meters 100000 --rate 100000 --per-message 100 --duration {minutes * 60}"
    defaults = ["--scratch", "--json", *load_options.split()]
    command = [sys.executable, "-m", "stroomlijn", "loadtest", *defaults, *options]
    if not (report_json := subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout):
        sys.exit(1)
    if json_path:
        json_path.write_text(report_json)
    report = json.loads(report_json)
    segment = (pl.col("second") * _SEGMENT_COUNT // (minutes * 60)).clip(0, _SEGMENT_COUNT - 1).cast(
        pl.Int8
    ).alias("segment") + 1
    segments = (
        pl.DataFrame(report["trials"][0]["timeline"])
        .group_by(segment, maintain_order=True)
        .agg(
            pl.col("landed_rate").mean().round(),
            pl.col("p99_seconds", "memory_mb", "live_tables_mb").median(),
        )
    )
    baseline, final = segments.row(1, named=True), segments.row(-1, named=True)
    is_flat_by_metric = {
        "rate": final["landed_rate"] * _MAX_GROWTH_FACTOR >= baseline["landed_rate"],
        "memory": final["memory_mb"] <= baseline["memory_mb"] * _MAX_GROWTH_FACTOR,
        "live tables": final["live_tables_mb"]
        <= baseline["live_tables_mb"] * _MAX_GROWTH_FACTOR + _LIVE_MB_PER_MINUTE * minutes,
    }
    click.echo(segments)
    for name, is_flat in is_flat_by_metric.items():
        click.echo(f"{name}: {'flat' if is_flat else 'NOT flat'}")
    click.echo(report["verdict"])
    sys.exit(0 if report["passed"] and all(is_flat_by_metric.values()) else 1)


if __name__ == "__main__":
    main()
