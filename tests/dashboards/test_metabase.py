"""`metabase sync`, against the strict mock and, when its URL is set, against a real instance."""

import itertools
import json
import os
import shutil

import pytest
from click.testing import CliRunner

from dashboards.metabase.client import MetabaseClient
from stroomlijn.cli import main
from stroomlijn.core.instance_directory import InstanceDirectory
from tests.support.cards import build_single_card_dashboard, write_dashboard
from tests.support.metabase.server import MockMetabaseServer
from warehouse.db.connection import get_connection_parameters

TITLES = [
    "Live",
    "Energy transition",
    "Portfolio",
    "Portfolio: single meters",
    "Operations",
    "Operations: single meters",
]


class SyncTarget:
    """A Metabase instance, and `metabase sync` configured for it."""

    def __init__(self, instance_directory, **settings):
        self.settings = {"EMAIL": "admin@example.org", "PASSWORD": "correct-horse-7"} | settings
        self.instance_directory = instance_directory

    def run_sync(self, *arguments, **variables):
        metabase_variables = {f"STROOMLIJN_METABASE_{name}": value for name, value in self.settings.items()}
        variables = (
            {"STROOMLIJN_HOME": str(self.instance_directory), "STROOMLIJN_CBS_URL": "http://127.0.0.1:1"}
            | metabase_variables
            | variables
        )
        return CliRunner().invoke(
            main, ["metabase", "sync", *arguments], env=variables, catch_exceptions=False
        )

    def sync_dashboards(self, **variables):
        result = self.run_sync("--json", **variables)
        assert result.exit_code == 0, result.stderr
        return {item["title"]: item for item in json.loads(result.stdout)}

    def send_request(self, *request):
        client = MetabaseClient(*(self.settings[name] for name in ("URL", "EMAIL", "PASSWORD")))
        with client.open_session(0):
            return client.send_request(*request)


@pytest.fixture
def server(metabase_openapi_spec):
    with MockMetabaseServer(metabase_openapi_spec) as mock_server:
        yield mock_server
    assert mock_server.schema_violations == []


@pytest.fixture
def mock_target(server, warehouse):
    return SyncTarget(warehouse.instance_directory, URL=server.url)


@pytest.fixture(params=["mock", "real"])
def target(request):
    if request.param == "mock":
        return request.getfixturevalue("mock_target")
    prefix = "STROOMLIJN_TEST_METABASE_"
    settings = {
        name.removeprefix(prefix): value for name, value in os.environ.items() if name.startswith(prefix)
    }
    if "URL" not in settings:
        pytest.skip(f"{prefix}URL does not name a real Metabase")
    return SyncTarget(
        settings.pop("HOME", None) or request.getfixturevalue("warehouse").instance_directory, **settings
    )


def parse_dashboard_id(sync_result):
    return int(sync_result["url"].rpartition("/")[2].partition("#")[0])


def fetch_inventory(target):
    items_by_type = {
        item_type: target.send_request("get", item_type) for item_type in ("card", "dashboard", "collection")
    }
    items_by_type["database"] = target.send_request("get", "database")["data"]
    return {
        item_type: sorted((str(item["id"]), item["name"]) for item in items)
        for item_type, items in items_by_type.items()
    }


def test_a_second_sync_makes_no_copies_and_leaves_users_cards_alone(target):
    first = target.sync_dashboards()
    assert list(first) == TITLES
    assert first["Live"]["url"].endswith("#refresh=3")
    assert first["Live"]["waiting"] == {}

    live = target.send_request("get", f"dashboard/{parse_dashboard_id(first['Live'])}")
    managed_card = next(card for card in target.send_request("get", "card") if card["name"] == "Power taken")
    copy = {key: managed_card[key] for key in ("name", "description", "collection_id", "dataset_query")}
    user_item = target.send_request(
        "post", "card", copy | {"display": "table", "visualization_settings": {}}
    )["id"]
    tile = {"id": -1, "card_id": user_item, "row": 0, "col": 3, "size_x": 4, "size_y": 4}
    target.send_request("put", f"dashboard/{live['id']}", {"dashcards": [tile], "tabs": []})
    target.send_request("put", f"card/{managed_card['id']}", {"name": "Renamed", "archived": True})
    before = fetch_inventory(target)

    assert target.sync_dashboards() == first
    after = fetch_inventory(target)
    before["card"] = sorted([*before["card"], (str(managed_card["id"]), "Power taken")])
    assert after == before
    assert [card["display"] for card in target.send_request("get", "card") if card["id"] == user_item] == [
        "table"
    ]
    tiles = target.send_request("get", f"dashboard/{live['id']}")["dashcards"]
    assert {item["card_id"] for item in tiles} == {user_item} | {
        item["card_id"] for item in live["dashcards"]
    }
    assert_no_overlap(tiles)
    target.send_request("put", f"card/{user_item}", {"archived": True})


def test_single_meters_are_for_administrators_only(target):
    results = target.sync_dashboards()
    [database] = [
        item["id"]
        for item in target.send_request("get", "database")["data"]
        if item["name"].endswith("single meters")
    ]
    collection = target.send_request(
        "get", f"dashboard/{parse_dashboard_id(results['Portfolio: single meters'])}"
    )["collection_id"]

    card_locations = {
        (card["dataset_query"]["database"], card["collection_id"])
        for card in target.send_request("get", "card")
    }
    assert {location for location in card_locations if location[0] == database} == {(database, collection)}
    everyone = target.send_request("get", "permissions/graph")["groups"]["1"]
    assert everyone.get(str(database), {}).get("create-queries", "no") == "no"
    assert (
        target.send_request("get", "collection/graph")["groups"]["1"].get(str(collection), "none") == "none"
    )


def test_a_new_instance_is_awaited_and_set_up_and_never_holds_an_open_login(server, mock_target, warehouse):
    server.remaining_startup_check_count = 1
    result = mock_target.run_sync()

    assert result.exit_code == 0
    assert f"{server.url}/dashboard/" in result.stdout
    assert server.api.settings["anon-tracking-enabled"] is False
    assert server.api.settings["report-timezone"] == "Europe/Amsterdam"
    assert server.api.exposed_database_users == {
        get_connection_parameters(warehouse.settings, "dashboard")["user"]
    }
    for dashboard in server.api.dashboards.values():
        assert_no_overlap(dashboard["dashcards"])


def test_a_custom_dashboard_is_created_and_archived(server, mock_target, custom_dashboards_root):
    filters = [{"name": "size", "title": "Size", "default": 3}]
    directory = write_dashboard(
        custom_dashboards_root,
        "mine",
        build_single_card_dashboard(filters=filters),
        custom="select {{ size }} * 2 as twice",
    )
    custom_dashboard = server.api.dashboards[parse_dashboard_id(mock_target.sync_dashboards()["Mine"])]
    [tile] = [item for item in custom_dashboard["dashcards"] if item["card_id"]]
    [mapping] = tile["parameter_mappings"]
    parameter = {
        "id": mapping["parameter_id"],
        "type": "number/=",
        "target": mapping["target"],
        "value": [21],
    }
    path = f"dashboard/{custom_dashboard['id']}/dashcard/{tile['id']}/card/{tile['card_id']}/query"
    assert mock_target.send_request("post", path, {"parameters": [parameter]})["data"]["rows"] == [["42"]]

    shutil.rmtree(directory)
    assert "Mine" not in mock_target.sync_dashboards()
    assert custom_dashboard["archived"]
    assert [card["name"] for card in mock_target.send_request("get", "card?f=archived")] == ["Custom card"]


def test_cards_that_fail_or_would_be_truncated_are_reported(mock_target, custom_dashboards_root):
    queries = {
        "long": "select generate_series(1, 2500)",
        "fits": "select generate_series(1, 1999)",
        "wrong": "select nonsense",
        "late": "select 1 / (n - 5) from generate_series(1, 9) as n",
        "unbuilt": "select * from marts.not_yet",
    }
    cards = [{"name": name, "title": name, "type": "table"} for name in queries]
    write_dashboard(
        custom_dashboards_root,
        "mine",
        {"title": "Mine", "sections": [{"title": "A", "cards": cards}]},
        **queries,
    )
    result = mock_target.run_sync("--json")

    custom_dashboard = json.loads(result.stdout)[-1]
    assert (result.exit_code, list(custom_dashboard["failed"]), list(custom_dashboard["waiting"])) == (
        1,
        ["long", "wrong", "late"],
        ["unbuilt"],
    )
    assert "Mine, long: The query returns 2,000 rows or more" in result.stderr


@pytest.mark.parametrize(("host", "display"), [("maps.invalid", "map"), ("127.0.0.1", "row")])
def test_a_map_needs_boundaries_that_metabase_can_fetch(server, mock_target, host, display):
    user_item = {"name": "Theirs", "url": "https://maps.invalid/x", "region_key": "k", "region_name": "n"}
    server.api.settings["custom-geojson"]["theirs"] = user_item
    mock_target.sync_dashboards(
        STROOMLIJN_CBS_BOUNDARY_URLS=f"http://{host}/provincie.geojson,http://{host}/gemeente.geojson"
    )

    maps = [card for card in server.api.cards.values() if card["name"].startswith("Solar capacity per")]
    assert {card["display"] for card in maps} == {display}
    assert server.api.settings["custom-geojson"]["theirs"] == user_item


def test_a_configuration_error_names_the_setting(server, mock_target, tmp_path):
    (instance_directory := InstanceDirectory(tmp_path)).ensure_initialized()
    closed_address = f"127.0.0.1:{instance_directory.get_port('closed')}"
    for variable, value in (
        ("STROOMLIJN_METABASE_URL", ""),
        ("STROOMLIJN_METABASE_URL", f"http://{closed_address}"),
        ("STROOMLIJN_METABASE_URL", closed_address),
        ("STROOMLIJN_METABASE_WAREHOUSE_ADDRESS", closed_address),
        ("STROOMLIJN_METABASE_PASSWORD", "not-this-1"),
    ):
        result = mock_target.run_sync("--timeout", "0", **{variable: value})
        assert (result.exit_code, variable in result.stderr) == (1, True), result.stderr
    assert "not-this-1" not in result.stderr


def test_the_mock_rejects_requests_that_violate_the_openapi_spec(server, mock_target):
    for request in (
        ("post", "collection", {"name": ""}),
        ("post", "dashboard/1/cards", {}),
        ("post", "collection", {"name": "A", "colour": "red"}),
    ):
        with pytest.raises(Exception, match="with 400"):
            mock_target.send_request(*request)
    assert len(server.schema_violations) == 3
    server.schema_violations.clear()


def assert_no_overlap(tiles):
    cells = [
        cell
        for tile in tiles
        for cell in itertools.product(
            range(tile["row"], tile["row"] + tile["size_y"]), range(tile["col"], tile["col"] + tile["size_x"])
        )
    ]
    assert len(cells) == len(set(cells))
    assert max(column for _, column in cells) < 24
