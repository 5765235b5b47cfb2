"""The mock's request handlers. A method's name is the HTTP method and path, with `one` for an id."""

import itertools
import re
import secrets
from contextlib import closing
from copy import deepcopy
from urllib.parse import urlsplit

import psycopg2

ROW_LIMIT = 2000
ALL_USERS_GROUP_ID, ADMINISTRATORS_GROUP_ID = "1", "2"
_TAG_PATTERN = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_PARAMETER_TYPES = {"text": "string/=", "number": "number/=", "date": "date/single"}


class ApiError(Exception):
    def __init__(self, status_code, message, **body):
        self.status_code, self.body = status_code, body or {"message": message}


def _require_condition(condition, message, status=400):
    if not condition:
        raise ApiError(status, message)


class MockMetabaseApi:
    def __init__(self):
        # Nothing may assume an id: a real instance starts with sample content.
        self._ids = itertools.count(7)
        self.user, self.sessions = None, set()
        self.setup_token = secrets.token_hex()
        self.settings = {"custom-geojson": {"us_states": {"name": "United States", "builtin": True}}}
        self.databases, self.collections, self.cards, self.dashboards = {}, {}, {}, {}
        self.permission_graphs = {
            graph_name: {
                "revision": 1,
                "groups": {ALL_USERS_GROUP_ID: {}, ADMINISTRATORS_GROUP_ID: {}, "3": {}},
            }
            for graph_name in ("data", "collections")
        }
        # Each login that a connection held while people other than administrators could query it.
        self.exposed_database_users = set()

    def get_session_properties(self):
        return {"has-user-setup": self.user is not None, "setup-token": self.setup_token}

    def post_setup(self, body):
        _require_condition(
            self.setup_token and body["token"] == self.setup_token,
            "Token does not match the setup token.",
            403,
        )
        password = body["user"]["password"]
        _require_condition(len(password) >= 6 and re.search(r"\d", password), "password is too common.")
        self.user, self.setup_token = body["user"], None
        self.settings["anon-tracking-enabled"] = True
        return self.post_session({"username": self.user["email"], "password": password})

    def post_session(self, body):
        credentials = self.user and (self.user["email"], self.user["password"])
        _require_condition(
            (body["username"], body["password"]) == credentials, "did not match stored password", 401
        )
        self.sessions.add(session := secrets.token_hex())
        return {"id": session}

    def delete_session(self):
        pass

    def get_user_current(self):
        return {"is_superuser": True}

    def get_setting_one(self, key):
        return self.settings[key]

    def put_setting_one(self, key, body):
        for definition in body["value"].values() if key == "custom-geojson" else ():
            _require_condition(
                set(definition) == {"name", "url", "region_key", "region_name"}, "Invalid custom GeoJSON"
            )
            _require_condition(
                urlsplit(definition["url"]).hostname not in ("127.0.0.1", "localhost"),
                "Invalid GeoJSON file location",
            )
        self.settings[key] = body["value"]

    def get_database(self):
        return {"data": [{"id": item["id"], "name": item["name"]} for item in self.databases.values()]}

    def post_database(self, body):
        _open_connection(body["details"]).close()
        created = self._insert_item(self.databases, body)
        for granted in self.permission_graphs["data"]["groups"].values():
            granted[str(created["id"])] = {
                "view-data": "unrestricted",
                "create-queries": "query-builder-and-native",
            }
        return self.put_database_one(created["id"], {})

    def put_database_one(self, database_id, body):
        database = self.databases[database_id] | body
        _open_connection(database["details"]).close()
        self.databases[database_id] = database
        if (
            self.permission_graphs["data"]["groups"][ALL_USERS_GROUP_ID][str(database_id)]["create-queries"]
            != "no"
        ):
            self.exposed_database_users.add(database["details"]["user"])
        return database

    def post_database_one_sync_schema(self, database_id):
        return {"status": "ok"}

    def get_collection(self):
        return [{"id": "root", "name": "Our analytics"}, *self.collections.values()]

    def post_collection(self, body):
        created = self._insert_item(self.collections, body | {"location": "/"})
        for granted in self.permission_graphs["collections"]["groups"].values():
            granted[str(created["id"])] = "write"
        return created

    def get_permissions_graph(self):
        return self.permission_graphs["data"]

    def put_permissions_graph(self, body):
        return self._update_graph(self.permission_graphs["data"], body)

    def get_collection_graph(self):
        return self.permission_graphs["collections"]

    def put_collection_graph(self, body):
        return self._update_graph(self.permission_graphs["collections"], body)

    def get_card(self, f="all"):
        return [card for card in self.cards.values() if card["archived"] == (f == "archived")]

    def post_card(self, body):
        entity_id = body.get("entity_id") or secrets.token_urlsafe(30)[:21]
        _require_condition(len(entity_id) == 21, "entity_id must have 21 characters")
        _require_condition(
            all(card["entity_id"] != entity_id for card in self.cards.values()), "duplicate key", 500
        )
        return self.put_card_one(self._insert_item(self.cards, {"entity_id": entity_id})["id"], body)

    def put_card_one(self, card_id, body):
        card = self.cards[card_id] | deepcopy(body)
        _require_condition(card["dataset_query"]["database"] in self.databases, "no such database")
        [stage] = card["dataset_query"]["stages"]
        # Tags come back as a list, whatever was sent.
        if isinstance(tags := stage.setdefault("template-tags", []), dict):
            _require_condition(
                all(name == tag["name"] for name, tag in tags.items()), "a tag's key is not its name"
            )
            stage["template-tags"] = list(tags.values())
        if card["display"] == "map":
            _require_condition(
                card["visualization_settings"]["map.region"] in self.settings["custom-geojson"], "no map"
            )
        self.cards[card_id] = card
        return card

    def get_dashboard(self):
        return [dashboard for dashboard in self.dashboards.values() if not dashboard["archived"]]

    def post_dashboard(self, body):
        empty = {"collection_id": None, "dashcards": [], "tabs": [], "parameters": []}
        return self._insert_item(self.dashboards, empty | body)

    def get_dashboard_one(self, dashboard_id):
        return self.dashboards[dashboard_id]

    def put_dashboard_one(self, dashboard_id, body):
        body = deepcopy(body)
        tabs = body.pop("tabs", [])
        if "dashcards" in body:
            tab_ids = self._assign_ids(tabs)
            self._assign_ids(body["dashcards"])
            body["tabs"] = tabs
            for tile in body["dashcards"]:
                _require_condition(len(tabs) < 2 or tile.get("dashboard_tab_id"), "a dashcard has no tab")
                _require_condition(tile.setdefault("card_id", None) in (None, *self.cards), "no such card")
                tile["dashboard_tab_id"] = tab_ids.get(tile.get("dashboard_tab_id"))
                tile.setdefault("visualization_settings", {})
        self.dashboards[dashboard_id] |= body
        return self.dashboards[dashboard_id]

    def post_card_one_query(self, card_id, body):
        return self._run_card(self.cards[card_id], {})

    def post_dashboard_one_dashcard_one_card_one_query(self, dashboard_id, dashcard_id, card_id, body):
        dashboard = self.dashboards[dashboard_id]
        tiles = [
            item for item in dashboard["dashcards"] if (item["id"], item["card_id"]) == (dashcard_id, card_id)
        ]
        _require_condition(tiles, "Not found.", 404)
        targets = {item["parameter_id"]: item["target"] for item in tiles[0].get("parameter_mappings", [])}
        types = {item["id"]: item["type"] for item in dashboard["parameters"]}
        parameters = {}
        for parameter in body["parameters"]:
            _require_condition(
                set(parameter) == {"id", "type", "target", "value"}, "a parameter has other keys"
            )
            _require_condition(
                (parameter["target"], parameter["type"])
                == (targets.get(parameter["id"]), types.get(parameter["id"])),
                "unmapped",
            )
            parameters[parameter["target"][1][1]] = parameter
        return self._run_card(self.cards[card_id], parameters)

    def _run_card(self, card, parameters):
        [stage] = card["dataset_query"]["stages"]
        tags = {tag["name"]: tag for tag in stage["template-tags"]}
        _require_condition(
            set(tags) == set(_TAG_PATTERN.findall(stage["native"])), "the tags are not those of the SQL"
        )
        values = {}
        for name, tag in tags.items():
            _require_condition(
                name not in parameters or parameters[name]["type"] == _PARAMETER_TYPES[tag["type"]],
                "wrong type",
            )
            value = parameters[name]["value"] if name in parameters else tag["default"]
            values[name] = value[0] if isinstance(value, list) else value
        casts = {"text": "text", "number": "numeric", "date": "date"}
        sql = _TAG_PATTERN.sub(
            lambda match: f"%({match[1]})s::{casts[tags[match[1]]['type']]}",
            stage["native"].replace("%", "%%"),
        )
        with closing(
            _open_connection(self.databases[card["dataset_query"]["database"]]["details"])
        ) as connection:
            cursor = connection.cursor()
            try:
                cursor.execute(sql, values)
            except psycopg2.DataError as error:
                # These arise while rows stream, when the status has been sent.
                return {"status": "failed", "error": str(error)}
            except psycopg2.Error as error:
                raise ApiError(400, "", error=f"ERROR: {error}", error_type="invalid-query") from None
            columns = [{"name": column.name} for column in cursor.description]
            return {"status": "completed", "data": {"cols": columns, "rows": cursor.fetchmany(ROW_LIMIT)}}

    def _insert_item(self, store, body):
        item_id = next(self._ids)
        store[item_id] = deepcopy(body) | {"id": item_id, "archived": False}
        return store[item_id]

    def _assign_ids(self, items):
        _require_condition(len({item["id"] for item in items}) == len(items), "ids must be distinct")
        ids = {item["id"]: item["id"] if item["id"] > 0 else next(self._ids) for item in items}
        for item in items:
            item["id"] = ids[item["id"]]
        return ids

    def _update_graph(self, graph, body):
        _require_condition(body["revision"] == graph["revision"], "someone else edited the permissions", 409)
        _require_condition(
            ADMINISTRATORS_GROUP_ID not in body["groups"], "You cannot change the Admin group's permissions."
        )
        for group, changes in body["groups"].items():
            for subject, value in changes.items():
                granted = graph["groups"][group]
                granted[subject] = granted[subject] | value if isinstance(value, dict) else value
        graph["revision"] += 1
        return graph


def _open_connection(details):
    try:
        return psycopg2.connect(
            **{key: details[key] for key in ("host", "port", "dbname", "user", "password")}
        )
    except psycopg2.OperationalError as error:
        raise ApiError(400, str(error)) from None
