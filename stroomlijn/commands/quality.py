"""`stroomlijn quality`."""

import click

from stroomlijn.commands.options import base_format_option, get_settings, json_option
from stroomlijn.commands.output import print_json, print_rows
from stroomlijn.commands.progress import show_spinner

_REPORT_QUERIES = {
    "checks": """
        select category, check_name, relation, status, failures, detail
        from ops.latest_checks
        order by array_position(array['pass', 'skipped', 'warn', 'fail'], status), category, check_name
    """,
    "runs": """
        select * from (
            select
                id, job, started_by, date_trunc('second', started_at) as started_at,
                round(extract(epoch from finished_at - started_at), 1) as seconds, status,
                coalesce(error, counts::text) as outcome
            from ops.runs order by id desc limit %(run_limit)s
        ) as latest_runs order by id
    """,
    "profile": """
        select relation, column_name, row_count, null_count, min_value, max_value, mean_value, since_date
        from ops.profiles where run_id = (select max(run_id) from ops.profiles)
        order by relation, column_name
    """,
}
# The number of job runs printed by `--show runs`, and above the check results by default.
_FULL_RUN_LIMIT, _SUMMARY_RUN_LIMIT = 200, 8


@click.command()
@click.option(
    "--last", "should_use_stored", is_flag=True, help="Print the stored results without running checks."
)
@click.option(
    "--show", "report_name", type=click.Choice(list(_REPORT_QUERIES)), help="Print only this stored report."
)
@click.option(
    "--thorough", "is_thorough", is_flag=True, help="Check all history and every byte of the archive."
)
@base_format_option
@json_option
def quality(
    should_use_stored: bool, report_name: str | None, is_thorough: bool, output_format: str, as_json: bool
) -> None:
    """Check the published data, and print the results and the latest runs.

    Exits with 1 if a check fails. CSV and JSON rows contain only the checks; --json prints counts by status.

    \b
    Example:
      stroomlijn quality
      stroomlijn quality --show profile --format csv
    """
    from warehouse.db.connection import fetch_value, open_transaction
    from warehouse.quality.check_runner import ChecksFailedError, run_quality_checks

    settings, checks_error = get_settings(), None
    if is_thorough or not (should_use_stored or report_name):
        try:
            with show_spinner("Checking"):
                run_quality_checks(settings, is_thorough)
        except ChecksFailedError as error:
            checks_error = error
    with open_transaction(settings, "operator") as cursor:
        if as_json:
            cursor.execute("select status, count(*) from ops.latest_checks group by status")
            print_json(dict.fromkeys(("pass", "warn", "fail", "skipped"), 0) | dict(cursor.fetchall()))
        else:
            report_names = (
                [report_name]
                if report_name
                else ["runs", "checks"]
                if output_format == "table"
                else ["checks"]
            )
            for name in report_names:
                cursor.execute(
                    _REPORT_QUERIES[name],
                    {"run_limit": _FULL_RUN_LIMIT if report_name else _SUMMARY_RUN_LIMIT},
                )
                print_rows([column.name for column in cursor.description or ()], cursor, output_format)
                if name != report_names[-1]:
                    click.echo()
        has_failed = fetch_value(cursor, "select bool_or(status = 'fail') from ops.latest_checks")
    if checks_error:
        raise checks_error
    if should_use_stored and has_failed:
        raise click.exceptions.Exit(1)
