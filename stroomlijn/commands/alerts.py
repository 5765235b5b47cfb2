"""`stroomlijn alerts`."""

import click

from stroomlijn.commands.options import format_option, get_settings, json_option
from stroomlijn.commands.output import print_json, print_rows
from stroomlijn.core.errors import StroomlijnError


@click.group(invoke_without_command=True)
@click.option("--all", "should_include_resolved", is_flag=True, help="Include resolved alerts.")
@format_option
@click.pass_context
def alerts(context: click.Context, should_include_resolved: bool, output_format: str) -> None:
    """Show the open alerts.

    \b
    Example:
      stroomlijn alerts --all
    """
    if context.invoked_subcommand:
        return
    from warehouse.db.connection import open_transaction

    with open_transaction(get_settings(), "operator") as cursor:
        cursor.execute(
            "select date_trunc('second', raised_at) as raised_at, "
            "date_trunc('second', resolved_at) as resolved_at, title, message, delivery_error "
            "from ops.alerts where %s or resolved_at is null order by id",
            [should_include_resolved],
        )
        print_rows([column.name for column in cursor.description or ()], cursor, output_format)


@alerts.command()
@json_option
def check(as_json: bool) -> None:
    """Check sources, dead letters, data loss, topic settings, runs and the disk once, and alert.

    \b
    Example:
      stroomlijn alerts check
    """
    from stroomlijn.events.kafka_admin import KafkaAdmin
    from warehouse.db.connection import open_transaction
    from warehouse.monitoring import health_checks
    from warehouse.monitoring.job_runs import mark_killed_runs

    settings = get_settings()
    with open_transaction(settings, "dbt") as cursor:
        check_results = health_checks.run_stateless_checks(cursor, settings)
        mark_killed_runs(cursor)
    check_results |= health_checks.check_topic_config(KafkaAdmin(settings))
    health_checks.report_check_results(settings, check_results)
    raised_alerts = [alert for alert in check_results.values() if alert]
    if as_json:
        print_json({"checked": len(check_results), "raised": len(raised_alerts)})
    else:
        click.echo("\n".join(f"{alert.title}: {alert.message}" for alert in raised_alerts) or "All is well.")


@alerts.command()
def test() -> None:
    """Send a test message to every URL in STROOMLIJN_ALERT_URLS.

    \b
    Example:
      STROOMLIJN_ALERT_URLS=https://hooks.example.org/energy stroomlijn alerts test
    """
    from warehouse.monitoring.alerts import send_notification

    settings = get_settings()
    if not settings.alert_urls.strip():
        raise StroomlijnError("No alert receiver is configured: set STROOMLIJN_ALERT_URLS.")
    delivery = send_notification(settings, "test", "Alerts reach this receiver.")
    if delivery.error:
        raise StroomlijnError(delivery.error)
    click.echo(f"Sent to {delivery.delivered_count} receiver(s).")
