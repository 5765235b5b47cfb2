"""The messages of a comparison with a record."""

from tests.interface.record import describe_differences

EXPECTED = {"batch": {"--only": ["choice cbs"]}}


def test_a_rename_reports_the_released_name_and_its_replacement():
    message = describe_differences("commands", EXPECTED, {"batch": {"--part": ["choice cbs"]}})
    assert message.splitlines() == [
        "Removed, renamed or changed in the released interface. Restore:",
        "  batch > --only",
        "Not in the record. Found instead:",
        "  batch > --part",
    ]


def test_an_addition_reports_the_record_to_extend():
    message = describe_differences("commands", EXPECTED, {"batch": {"--only": ["choice cbs", "choice gas"]}})
    assert message.splitlines() == [
        "Not in the record. Add to tests/interface/records/commands.yml:",
        "  batch > --only > choice gas",
    ]
