"""The connections, collections and maps that cards need. Single meters are for administrators only."""

from collections.abc import Callable
from dataclasses import dataclass

from dashboards.metabase.client import MetabaseClient, MetabaseError
from dashboards.metabase.payloads import JsonObject, get_map_key
from dashboards.models import AccessLevel
from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from warehouse.db.connection import DatabaseRole, get_connection_parameters
from warehouse.db.schemas import METABASE_SCHEMAS

TARGET_NAMES: dict[AccessLevel, str] = {"shared": "Stroomlijn", "meters": "Stroomlijn: single meters"}
_ADMINISTRATORS_GROUP_ID = "2"
_CBS_FILE_NAMES = {"province": "provincie", "municipality": "gemeente"}


@dataclass(frozen=True)
class MetabaseTarget:
    database_id: int
    collection_id: int


def prepare_target(metabase: MetabaseClient, settings: Settings, access_level: AccessLevel) -> MetabaseTarget:
    name = TARGET_NAMES[access_level]
    database_ids = [
        item["id"] for item in metabase.send_request("get", "database")["data"] if item["name"] == name
    ]
    # Everyone may query a new connection, so it starts with the shared role's login, whatever it is for.
    database_id = min(database_ids, default=None) or _upsert_database(
        metabase, settings, name, "dashboard", None
    )
    target = MetabaseTarget(database_id, _ensure_collection(metabase, name))
    if access_level == "meters":
        _revoke_permissions(metabase, "permissions/graph", target.database_id, {"create-queries": "no"})
        _revoke_permissions(metabase, "collection/graph", target.collection_id, "none")
    _upsert_database(
        metabase, settings, name, "operator" if access_level == "meters" else "dashboard", database_id
    )
    metabase.send_request("post", f"database/{database_id}/sync_schema")
    return target


def register_maps(
    metabase: MetabaseClient, settings: Settings, on_warning: Callable[[str], None]
) -> set[str]:
    """Register `settings.boundary_urls`, which Metabase fetches. Return the region levels with a map."""
    maps = {
        level: {
            "name": f"Dutch {level} borders",
            "url": url,
            "region_key": "statcode",
            "region_name": "statnaam",
        }
        for level, file_keyword in _CBS_FILE_NAMES.items()
        for url in settings.boundary_urls
        if file_keyword in url.rpartition("/")[2].lower()
    }
    if not maps:
        return set()
    # The call replaces every custom map, and rejects the built-in ones that the setting lists.
    current_maps = metabase.send_request("get", "setting/custom-geojson") or {}
    value = {key: definition for key, definition in current_maps.items() if not definition.get("builtin")}
    value |= {get_map_key(level): definition for level, definition in maps.items()}
    try:
        metabase.send_request("put", "setting/custom-geojson", {"value": value})
    except MetabaseError as error:
        if error.status_code != 400:
            raise
        on_warning(f"Maps are drawn as ranked bars: Metabase rejected the boundary URL ({error.detail}).")
        return set()
    return set(maps)


def _upsert_database(
    metabase: MetabaseClient, settings: Settings, name: str, role: DatabaseRole, database_id: int | None
) -> int:
    parameters = get_connection_parameters(settings, role)
    address = (
        settings.metabase_warehouse_address or f"{parameters.get('host')}:{parameters.get('port', 5432)}"
    )
    host, _, port = address.rpartition(":")
    details = {"host": host, "port": int(port)} | {
        key: parameters.get(key) for key in ("dbname", "user", "password")
    }
    details |= {"ssl": False, "schema-filters-type": "inclusion"}
    details |= {"schema-filters-patterns": ",".join(METABASE_SCHEMAS)}
    if parameters.get("sslmode") in ("require", "verify-ca", "verify-full"):
        details |= {"ssl": True, "ssl-mode": parameters["sslmode"]}
    body = {"name": name, "engine": "postgres", "details": details}
    try:
        if database_id:
            return metabase.send_request("put", f"database/{database_id}", body)["id"]
        # A full sync would copy values of each column, meter ids too, into Metabase's own database.
        return metabase.send_request("post", "database", body | {"is_full_sync": False})["id"]
    except MetabaseError as error:
        if error.status_code != 400:
            raise
        raise StroomlijnError(
            f"Metabase cannot connect to the warehouse at {address} ({error.detail}): set "
            "STROOMLIJN_METABASE_WAREHOUSE_ADDRESS to the host:port at which it can."
        ) from None


def _ensure_collection(metabase: MetabaseClient, name: str) -> int:
    collections = metabase.send_request("get", "collection")
    collection_ids = [
        item["id"] for item in collections if item["name"] == name and item.get("location") == "/"
    ]
    return (
        min(collection_ids, default=None) or metabase.send_request("post", "collection", {"name": name})["id"]
    )


def _revoke_permissions(
    metabase: MetabaseClient, path: str, subject_id: int, no_access: JsonObject | str
) -> None:
    graph = metabase.send_request("get", path)
    groups = {
        group: {str(subject_id): no_access} for group in graph["groups"] if group != _ADMINISTRATORS_GROUP_ID
    }
    metabase.send_request("put", path, {"revision": graph["revision"], "groups": groups})
