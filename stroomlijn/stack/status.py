"""Collect the service states and metrics that `stroomlijn status` prints."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.kafka_admin import KafkaAdmin
from stroomlijn.events.open_transactions import find_open_transactions
from stroomlijn.stack import lifecycle
from stroomlijn.stack.service import Service
from stroomlijn.stack.supervisor import Supervisor
from warehouse.db.connection import fetch_value, open_transaction
from warehouse.monitoring.consumer_lag import fetch_consumer_lag

_COUNT_QUERIES = {
    "dead_letters": "select count(*) from raw.dead_letters where retried_at is null",
    "losses": "select count(*) from raw.stream_losses",
    "unsettled_events": "select coalesce(sum(events), 0)::bigint from raw.pending_loads",
}
_FRESHNESS_QUERIES = {
    "last_reading_at": "select max(last_read_at) from live.partition_power",
    "settled_until": "select nullif(cut_at, '-infinity') from raw.settlement_cut",
    "last_batch_at": "select moved_at from raw.settlement_cut",
}


def get_status(settings: Settings) -> dict[str, Any]:
    """Return service states, metrics and Kafka's problems. A value is None if its source is unavailable."""
    process_ids = Supervisor(settings.instance_directory).get_process_ids()
    states = {
        name: _get_service_state(service, process_ids)
        for name, service in lifecycle.get_services(settings).items()
    }
    status: dict[str, Any] = {
        "services": states,
        "lag": None,
        **dict.fromkeys(_COUNT_QUERIES),
        "freshness": None,
        "topic_problems": None,
        "open_transactions": None,
    }
    if states["kafka"]["healthy"]:
        with suppress(StroomlijnError):
            kafka_admin = KafkaAdmin(settings)
            status["topic_problems"] = _to_records(kafka_admin.find_topic_problems())
            status["open_transactions"] = _to_records(find_open_transactions(settings, kafka_admin))
    if states["postgres"]["healthy"]:
        with open_transaction(settings) as cursor:
            if fetch_value(cursor, "select to_regclass('raw.stream_offsets')") is None:
                return status
            status |= {name: fetch_value(cursor, query) for name, query in _COUNT_QUERIES.items()}
            status["freshness"] = {
                name: fetch_value(cursor, query) for name, query in _FRESHNESS_QUERIES.items()
            }
        if states["kafka"]["healthy"]:
            with suppress(StroomlijnError):
                status["lag"] = fetch_consumer_lag(settings)
    return status


def _to_records(findings: list[Any]) -> list[dict[str, Any]]:
    """Return the fields and the `message` of each of `findings`."""
    return [asdict(finding) | {"message": finding.message} for finding in findings]


def _get_service_state(service: Service, process_ids: dict[str, int]) -> dict[str, Any]:
    service_pids = [
        pid
        for process_name, pid in process_ids.items()
        if lifecycle.get_service_name(process_name) == service.name
    ]
    state = {
        "healthy": False,
        "state": "down",
        "pids": list(filter(None, service_pids)),
        "address": None,
        "problem": None,
    }
    if service.is_local and not service_pids:
        return state
    try:
        service.check_health()
    except StroomlijnError as error:
        return state | {"state": "unhealthy", "problem": str(error)}
    return state | {"healthy": True, "state": "healthy", "address": service.address}
