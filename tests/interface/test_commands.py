"""The released commands, arguments and options."""

from tests.interface.command_tree import describe_commands
from tests.interface.record import assert_matches_record


def test_commands_match_the_record():
    assert_matches_record("commands", describe_commands())
