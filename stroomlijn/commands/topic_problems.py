"""How `up` and `wait` report the problems in the topics' configuration."""

from typing import TYPE_CHECKING

import click

from stroomlijn.core.errors import StroomlijnError

if TYPE_CHECKING:
    from stroomlijn.events.topic_config import TopicProblem


def print_topic_warnings(problems: list[TopicProblem]) -> None:
    for problem in problems:
        click.echo(f"{'Note' if problem.severity == 'info' else 'Warning'}: {problem.message}", err=True)


def require_safe_topics(problems: list[TopicProblem]) -> None:
    """Raise StroomlijnError if one of `problems`, which have been printed, has severity error."""
    if errors := [problem for problem in problems if problem.severity == "error"]:
        causes = ", ".join(f"{error.topic} has {error.setting}={error.value}" for error in errors)
        raise StroomlijnError(f"Kafka deletes unread messages until this is corrected: {causes}.")
