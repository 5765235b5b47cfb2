"""Time common commands, start-up included, in an instance with the CBS tables and a small fleet."""

from pathlib import Path

import click

from benchmarks.temporary_instance import create_temporary_instance, time_command
from stroomlijn.commands.output import print_rows


@click.command(help=__doc__)
@click.option(
    "--cbs-dir", "cbs_directory", required=True, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--meters", "meter_count", default=200)
def main(cbs_directory: Path, meter_count: int) -> None:
    core_services = ("--only", "kafka,postgres,stream")
    steps = {
        "--help": ["--help"],
        "up, in a new home": ["up", *core_services],
        "down": ["down"],
        "up, again": ["up", *core_services],
        "cbs replay": ["cbs", "replay", "--from", cbs_directory],
        "meters simulate, 30 days": ["meters", "simulate", "--meters", meter_count, "--days", 30],
        "wait": ["wait"],
        "batch, the first": ["batch"],
        "batch, with nothing new": ["batch"],
        "status": ["status"],
        "sql": ["sql", "select * from marts.agg_municipality_monthly"],
        "metrics": ["metrics", "total_supply_pj", "import_wh"],
        "quality": ["quality"],
        "maintain, keeping 7 days": ["maintain", "--keep-days", 7],
    }
    with create_temporary_instance(()) as settings:
        steps["backup"] = ["backup", settings.home / "backup"]
        print_rows(
            ("command", "seconds"),
            [(name, round(time_command(*arguments), 1)) for name, arguments in steps.items()],
            "table",
        )


if __name__ == "__main__":
    main()
