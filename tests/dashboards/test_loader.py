import pytest

from dashboards.loader import load_dashboards
from tests.support.cards import build_single_card_dashboard, write_dashboard

BUNDLED_TITLES = ["Live", "Energy transition", "Portfolio", "Operations"]


def test_bundled_rows_fill_the_grid(tmp_path):
    library = load_dashboards(tmp_path)

    assert [dashboard.title for dashboard in library.dashboards] == BUNDLED_TITLES
    rows = [
        row
        for dashboard in library.dashboards
        for section in dashboard.sections
        for row in section.split_into_rows()
    ]
    assert {sum(card.width for card in row) for row in rows} == {24}


def test_a_directory_named_after_a_bundled_dashboard_extends_it(tmp_path):
    sections = build_single_card_dashboard()["sections"]
    write_dashboard(tmp_path, "portfolio", {"sections": sections}, custom="select {{ days }}")

    portfolio = load_dashboards(tmp_path).dashboards[2]
    assert (portfolio.sections[0].title, portfolio.sections[-1].title) == ("Use", "First")
    assert load_dashboards(tmp_path / "other").dashboards[2].sections[-1].title != "First"


def test_files_as_windows_saves_them_load_the_same(tmp_path):
    directory = write_dashboard(tmp_path, "mine", build_single_card_dashboard(), custom="select 'één'\n")
    expected = load_dashboards(tmp_path).dashboards[-1]
    for file in directory.iterdir():
        text = file.read_text() + (";" if file.suffix == ".sql" else "")
        file.write_text(text.replace("\n;", ";\n"), encoding="utf-8-sig", newline="\r\n")

    assert load_dashboards(tmp_path).dashboards[-1] == expected


@pytest.mark.parametrize(
    ("definition", "sql", "cause"),
    [
        (
            build_single_card_dashboard("pie"),
            "select 1",
            "sections.cards.type: Input should be 'number', 'line'",
        ),
        (build_single_card_dashboard("line"), "select 1", "a line card needs `x` and `unit`"),
        (build_single_card_dashboard(colour="red"), "select 1", "sections.cards.colour: Extra inputs"),
        (build_single_card_dashboard(query="other"), "select 1", "other.sql does not exist"),
        (
            build_single_card_dashboard(),
            "select {{ year }}",
            "card custom uses {{year}}, which is not a filter",
        ),
        (build_single_card_dashboard(), "select 1 [[ where true ]]", "optional clause"),
        (
            build_single_card_dashboard() | {"title": "Live"},
            "select 1",
            "another dashboard has the title Live",
        ),
        (
            build_single_card_dashboard() | {"sections": build_single_card_dashboard()["sections"] * 2},
            "select 1",
            "the name custom is used twice",
        ),
        ("just words", "select 1", "must hold `title` and `sections`"),
    ],
)
def test_an_invalid_definition_is_reported_and_the_others_load(tmp_path, definition, sql, cause):
    directory = write_dashboard(tmp_path, "mine", definition, custom=sql)
    library = load_dashboards(tmp_path)

    [error] = library.errors
    assert str(directory / "dashboard.yml") in error
    assert cause in error
    assert [dashboard.title for dashboard in library.dashboards] == BUNDLED_TITLES
