"""Alerts: stored in ops.alerts, and sent through Apprise when they open, daily, and when they resolve."""

import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psycopg2

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from warehouse.db.connection import Cursor, DatabaseUnavailableError, open_transaction

DATABASE_ERRORS = (DatabaseUnavailableError, psycopg2.Error)
_MAX_MESSAGE_CHARS = 1800
_PENDING_ALERTS_QUERY = """
select id, title, message, resolved_at is not null
from ops.alerts
where case
    when resolved_at is null then notified_at is null or notified_at < now() - interval '1 day'
    else resolved_at > now() - interval '1 day' and coalesce(notified_at < resolved_at, true)
end
order by id
for update skip locked
"""

_log = logging.getLogger("alerts")
# Apprise would log the addresses, which hold tokens.
logging.getLogger("apprise").disabled = True


@dataclass(frozen=True)
class Alert:
    # At most one alert is open per key.
    key: str
    title: str
    message: str
    # An open alert is sent again when this changes.
    fingerprint: str = ""


def update_alerts(
    settings: Settings, active_alerts: Iterable[Alert] = (), resolved_keys: Iterable[str] = ()
) -> None:
    """Open `active_alerts`, resolve `resolved_keys`, and send the pending notifications.

    Never raises, since callers are handling another error. An undelivered notification stays pending.
    """
    active_alerts = list(active_alerts)
    try:
        with open_transaction(settings, "dbt") as cursor:
            record_alerts(cursor, active_alerts, resolved_keys)
    except DATABASE_ERRORS:
        for alert in active_alerts:
            send_notification(settings, alert.title, alert.message)
    else:
        with suppress(*DATABASE_ERRORS):
            deliver_pending_alerts(settings)


def record_alerts(
    cursor: Cursor, active_alerts: Iterable[Alert] = (), resolved_keys: Iterable[str] = ()
) -> None:
    cursor.execute(
        "update ops.alerts set resolved_at = clock_timestamp() where resolved_at is null and key = any(%s)",
        [list(resolved_keys)],
    )
    for alert in active_alerts:
        cursor.execute(
            """
            insert into ops.alerts as alert (key, title, message, gist) values (%s, %s, %s, %s)
            on conflict (key) where resolved_at is null do update
            set title = excluded.title, message = excluded.message, gist = excluded.gist,
                notified_at = case when alert.gist = excluded.gist then alert.notified_at end
            """,
            [alert.key, alert.title, alert.message[:_MAX_MESSAGE_CHARS], alert.fingerprint],
        )


def deliver_pending_alerts(settings: Settings) -> None:
    """Send pending alerts. One delivery suffices: retries for a broken receiver would flood the others."""
    if not settings.alert_urls:
        return
    with open_transaction(settings, "dbt") as cursor:
        cursor.execute(_PENDING_ALERTS_QUERY)
        for alert_id, title, message, is_resolved in cursor.fetchall():
            delivery = send_notification(settings, title, message, is_resolved)
            cursor.execute(
                "update ops.alerts set delivery_error = %s, "
                "notified_at = case when %s then clock_timestamp() else notified_at end where id = %s",
                [delivery.error, delivery.delivered_count > 0, alert_id],
            )
            if not delivery.delivered_count:
                break


@dataclass(frozen=True)
class DeliveryResult:
    delivered_count: int
    error: str | None


def send_notification(
    settings: Settings, title: str, message: str, is_resolved: bool = False
) -> DeliveryResult:
    """Send `title` and `message` to every receiver in `settings.alert_urls`, without storing them."""
    if is_resolved:
        title, message = f"Resolved: {title}", f"This is no longer so: {message}"
    _log.warning("%s. %s", title, message)
    delivered_count, errors = 0, []
    for position, url in enumerate(_split_alert_urls(settings), 1):
        if not (receiver := _create_receiver(url)):
            errors.append(_format_invalid_url_message(position))
        elif receiver.notify(
            title=f"Stroomlijn: {title}",
            body=message[:_MAX_MESSAGE_CHARS],
            notify_type="success" if is_resolved else "failure",
            body_format="text",
        ):
            delivered_count += 1
        else:
            errors.append(
                f"Receiver {position} of STROOMLIJN_ALERT_URLS is unreachable, or rejected the alert."
            )
    return DeliveryResult(delivered_count, " ".join(errors) or None)


def validate_alert_urls(settings: Settings) -> None:
    for position, url in enumerate(_split_alert_urls(settings), 1):
        if not _create_receiver(url):
            raise StroomlijnError(_format_invalid_url_message(position))


def _format_invalid_url_message(position: int) -> str:
    # The URL itself is omitted, because it may hold a token.
    return (
        f"Address {position} of STROOMLIJN_ALERT_URLS is invalid. Write a webhook as https://host/path, "
        "or use an Apprise address such as mailtos://user:password@host?to=you@example.org."
    )


def _split_alert_urls(settings: Settings) -> list[str]:
    return [url for url in re.split(r"[\s,]+(?=\w+://)|\s+", settings.alert_urls) if url]


def _create_receiver(url: str) -> Any:
    """Return an Apprise object for `url`. It is falsy if `url` is invalid."""
    import apprise

    receiver = apprise.Apprise()
    # Apprise knows the webhook addresses of Slack, Discord and the like; any other gets plain JSON.
    if not receiver.add([url]) and url.startswith("http"):
        # Apprise parses query parameters as its options, unless each name starts with a minus.
        address, separator, query = url.replace("http", "json", 1).partition("?")
        receiver.add([address + separator + "&".join(f"-{pair}" for pair in query.split("&") if pair)])
    return receiver
