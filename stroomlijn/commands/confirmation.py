"""Confirmation of an action that could lose or misattribute data."""

import sys

import click

from stroomlijn.core.errors import StroomlijnError

yes_option = click.option("--yes", "is_confirmed", is_flag=True, help="Continue without confirmation.")


def require_confirmation(warning: str, is_confirmed: bool) -> None:
    """Return if `is_confirmed`, or the user accepts `warning` at a terminal; else raise StroomlijnError."""
    if is_confirmed:
        return
    if not sys.stdin.isatty():
        raise StroomlijnError(f"{warning} Nothing was changed. Specify --yes to continue.")
    if not click.confirm(f"{warning} Continue?", err=True):
        raise StroomlijnError("Cancelled. Nothing was changed.")
