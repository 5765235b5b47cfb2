"""Synchronise the dashboard library to Metabase. The sync is idempotent and safe to interrupt."""

import re
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field

from dashboards.loader import load_dashboards
from dashboards.metabase import payloads
from dashboards.metabase.client import MetabaseClient, MetabaseError
from dashboards.metabase.payloads import MANAGED_ID_PREFIX, JsonObject
from dashboards.metabase.resources import TARGET_NAMES, MetabaseTarget, prepare_target, register_maps
from dashboards.models import AccessLevel, Dashboard, Section
from dashboards.queries import ROW_LIMIT, TOO_MANY_ROWS_MESSAGE, CardError, QueryRunner, validate_columns
from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from warehouse.db.connection import open_connection

# Marks a dashboard's description as managed. It includes the name, so that a renamed copy does not match.
_MANAGED_SUFFIX = "{} is kept up to date by `stroomlijn metabase sync`."
_MISSING_RELATION_PATTERN = re.compile(r'(relation|schema) "[^"]+" does not exist')
# The keys that must be sent back to preserve a user's dashcard.
_DASHCARD_KEYS = (
    *("id", "card_id", "dashboard_tab_id", "row", "col", "size_x", "size_y", "action_id"),
    *("parameter_mappings", "inline_parameters", "visualization_settings", "series"),
)


@dataclass
class SyncResult:
    """The result for one dashboard. The field names are keys of the `--json` output."""

    title: str
    url: str
    cards: int
    # Cards on a relation that has not been built, and cards that fail, each with the reason.
    waiting: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)


def sync_dashboards(
    settings: Settings, timeout_seconds: float, on_warning: Callable[[str], None]
) -> list[SyncResult]:
    if not (settings.metabase_url and settings.metabase_email and settings.metabase_password):
        raise StroomlijnError(
            "Set STROOMLIJN_METABASE_URL, STROOMLIJN_METABASE_EMAIL and STROOMLIJN_METABASE_PASSWORD to a "
            "Metabase and its administrator. A new instance is set up with that login."
        )
    library = load_dashboards(settings.home)
    # Skipping an invalid dashboard would archive its cards.
    if library.errors:
        raise StroomlijnError(" ".join(library.errors))
    metabase = MetabaseClient(settings.metabase_url, settings.metabase_email, settings.metabase_password)
    with (
        closing(open_connection(settings, "dashboard")) as connection,
        metabase.open_session(timeout_seconds),
    ):
        targets = {access: prepare_target(metabase, settings, access) for access in TARGET_NAMES}
        synchronizer = _Synchronizer(
            metabase, QueryRunner(connection), targets, register_maps(metabase, settings, on_warning)
        )
        results = [
            synchronizer.publish_dashboard(dashboard, access, sections)
            for dashboard in library.dashboards
            for access in TARGET_NAMES
            if (sections := [section for section in dashboard.sections if section.access == access])
        ]
        synchronizer.archive_obsolete_items()
    return results


class _Synchronizer:
    def __init__(
        self,
        metabase: MetabaseClient,
        query_runner: QueryRunner,
        targets: dict[AccessLevel, MetabaseTarget],
        map_levels: set[str],
    ) -> None:
        self._send_request, self._url = metabase.send_request, metabase.url
        self._query_runner, self._targets, self._map_levels = query_runner, targets, map_levels
        self._cards = {
            card["entity_id"]: card
            for card in self._send_request("get", "card?f=archived") + self._send_request("get", "card?f=all")
            if (card.get("entity_id") or "").startswith(MANAGED_ID_PREFIX)
        }
        self._managed_card_ids = {card["id"] for card in self._cards.values()}
        # If a user has copied a dashboard under the same name, the lowest id is the managed one.
        self._dashboards = {
            (item["collection_id"], item["name"]): item["id"]
            for item in sorted(self._send_request("get", "dashboard"), key=lambda item: -item["id"])
            if (item.get("description") or "").endswith(_MANAGED_SUFFIX.format(item["name"]))
            and item["collection_id"] in [target.collection_id for target in targets.values()]
        }

    def publish_dashboard(
        self, dashboard: Dashboard, access: AccessLevel, sections: list[Section]
    ) -> SyncResult:
        target = self._targets[access]
        cards = [card for section in sections for card in section.cards]
        card_ids = {
            card.name: self._save_card(
                payloads.compute_entity_id(dashboard.name, card.name),
                payloads.build_card_payload(
                    dashboard,
                    card,
                    self._query_runner.fetch_card_title(card),
                    target.database_id,
                    self._map_levels,
                ),
                target,
            )
            for card in cards
        }
        title = dashboard.title if access == "shared" else f"{dashboard.title}: single meters"
        header = {
            "name": title,
            "description": f"{dashboard.description} {_MANAGED_SUFFIX.format(title)}".strip(),
        }
        creation_payload = header | {"collection_id": target.collection_id, "collection_position": 1}
        dashboard_id = self._dashboards.pop((target.collection_id, title), None)
        dashboard_id = dashboard_id or self._send_request("post", "dashboard", creation_payload)["id"]
        dashcards = payloads.build_dashcards(dashboard, sections, card_ids)
        body = self._merge_user_content(
            dashboard_id, dashcards, self._build_parameters(dashboard, access, sections)
        )
        saved = self._send_request("put", f"dashboard/{dashboard_id}", header | body | {"width": "full"})

        result = SyncResult(
            title, f"{self._url}/dashboard/{dashboard_id}#refresh={dashboard.refresh_seconds}", len(cards)
        )
        dashcard_ids = {dashcard["card_id"]: dashcard["id"] for dashcard in saved["dashcards"]}
        for card in cards:
            card_id = card_ids[card.name]
            path = f"dashboard/{dashboard_id}/dashcard/{dashcard_ids[card_id]}/card/{card_id}/query"
            try:
                validate_columns(
                    card,
                    self._run_card_query(
                        path, {"parameters": payloads.build_default_parameters(dashboard, card)}
                    ),
                )
            except CardError as error:
                is_waiting = _MISSING_RELATION_PATTERN.search(str(error))
                (result.waiting if is_waiting else result.failed)[card.name] = str(error)
        return result

    def archive_obsolete_items(self) -> None:
        """Move managed dashboards and cards without a definition to Metabase's trash."""
        for dashboard_id in self._dashboards.values():
            self._send_request("put", f"dashboard/{dashboard_id}", {"archived": True})
        for card in self._cards.values():
            if not card["archived"]:
                self._send_request("put", f"card/{card['id']}", {"archived": True})

    def _save_card(self, entity_id: str, body: JsonObject, target: MetabaseTarget) -> int:
        body = body | {"collection_id": target.collection_id}
        if existing_card := self._cards.pop(entity_id, None):
            return self._send_request("put", f"card/{existing_card['id']}", body | {"archived": False})["id"]
        return self._send_request("post", "card", body | {"entity_id": entity_id})["id"]

    def _build_parameters(
        self, dashboard: Dashboard, access: AccessLevel, sections: list[Section]
    ) -> list[JsonObject]:
        parameters = []
        for dashboard_filter in dashboard.get_used_filters(sections):
            choices_card_id = None
            if dashboard_filter.choices:
                body = payloads.build_choices_payload(
                    dashboard, dashboard_filter, self._targets["shared"].database_id
                )
                entity_id = payloads.compute_entity_id(dashboard.name, access, dashboard_filter.name)
                choices_card_id = self._save_card(entity_id, body, self._targets[access])
                # Metabase learns a card's columns by running it; without them the filter lists nothing.
                with suppress(CardError):
                    self._run_card_query(f"card/{choices_card_id}/query", {})
            parameters.append(payloads.build_parameter_payload(dashboard_filter, choices_card_id))
        return parameters

    def _merge_user_content(
        self, dashboard_id: int, dashcards: list[JsonObject], parameters: list[JsonObject]
    ) -> JsonObject:
        """Add users' tabs, filters and dashcards to the managed ones, because a PUT replaces each list."""
        current = self._send_request("get", f"dashboard/{dashboard_id}")
        tabs = [{"id": tab["id"], "name": tab["name"]} for tab in current.get("tabs") or []]
        first_tab_id = tabs[0]["id"] if tabs else None
        user_dashcards = [
            {key: dashcard[key] for key in _DASHCARD_KEYS if dashcard.get(key) is not None}
            for dashcard in current["dashcards"]
            if dashcard["card_id"] not in self._managed_card_ids
            and MANAGED_ID_PREFIX not in (dashcard["visualization_settings"] or {})
        ]
        first_tab_dashcards = [
            dashcard for dashcard in user_dashcards if dashcard.get("dashboard_tab_id") == first_tab_id
        ]
        row_offset = payloads.compute_grid_height(dashcards) - min(
            (dashcard["row"] for dashcard in first_tab_dashcards), default=0
        )
        for dashcard in first_tab_dashcards:
            dashcard["row"] += row_offset
        managed_dashcards = [
            dashcard | {"id": -index, "dashboard_tab_id": first_tab_id}
            for index, dashcard in enumerate(dashcards, 1)
        ]
        user_parameters = [
            parameter
            for parameter in current["parameters"]
            if not parameter["id"].startswith(MANAGED_ID_PREFIX)
        ]
        return {
            "tabs": tabs,
            "dashcards": managed_dashcards + user_dashcards,
            "parameters": parameters + user_parameters,
        }

    def _run_card_query(self, path: str, body: JsonObject) -> list[str]:
        """Run the card query at `path` and return its column names. Raise CardError if it fails."""
        try:
            response = self._send_request("post", path, body)
        except MetabaseError as error:
            if not error.status_code:
                raise
            raise CardError(error.detail) from None
        # After the response has started streaming, a failure is reported in the body only.
        if response.get("status") != "completed":
            raise CardError(" ".join(str(response.get("error")).split()))
        if len(response["data"]["rows"]) >= ROW_LIMIT or response["data"].get("rows_truncated"):
            raise CardError(TOO_MANY_ROWS_MESSAGE)
        return [column["name"] for column in response["data"]["cols"]]
