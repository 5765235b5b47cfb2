"""Confirmation before real and simulated meters are mixed in one instance."""

from typing import TYPE_CHECKING

import click

from stroomlijn.commands.confirmation import require_confirmation

if TYPE_CHECKING:
    from stroomlijn.core.config import Settings

_SEPARATION_HINT = "A separate STROOMLIJN_HOME keeps them apart."


def confirm_adding_simulated_meters(settings: Settings, is_confirmed: bool) -> None:
    """Require confirmation if the instance has real meters, or if neither warehouse nor Kafka can tell."""
    if is_confirmed:
        return
    from stroomlijn.fleet_composition import fetch_fleet_composition, has_deleted_messages

    composition = fetch_fleet_composition(settings)
    consequence = f"Simulated meters would be added to their totals. {_SEPARATION_HINT}"
    if composition.has_real_meters:
        require_confirmation(f"This instance has real meters. {consequence}", is_confirmed)
    elif not composition.is_warehouse_readable:
        if not composition.has_simulated_meters and has_deleted_messages(settings):
            require_confirmation(
                "This instance may have real meters: the warehouse cannot be read, and Kafka has deleted "
                f"earlier messages. {consequence}",
                is_confirmed,
            )
        else:
            click.echo("The warehouse cannot be read, so only Kafka was checked for real meters.", err=True)


def confirm_adding_real_meters(settings: Settings, is_confirmed: bool) -> None:
    """Require confirmation if the instance has simulated meters and no real one.

    An unreachable warehouse or Kafka is no error, so that a P1 reader starts during an outage.
    """
    if is_confirmed:
        return
    from stroomlijn.fleet_composition import fetch_fleet_composition

    composition = fetch_fleet_composition(settings)
    if composition.has_simulated_meters and not composition.has_real_meters:
        exposure = " Its dashboards show single meters without a login." if settings.simulated_fleet else ""
        require_confirmation(
            f"This instance has only simulated meters. Real meters would share their totals.{exposure} "
            f"{_SEPARATION_HINT}",
            is_confirmed,
        )
