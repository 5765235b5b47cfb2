"""Pathway: its own Kafka and PostgreSQL connectors, and its sort for each meter's previous reading.

It sends no telemetry unless it is given a licence key.
"""

import os
from operator import itemgetter

from benchmarks.peers.job import LIBRDKAFKA_CONFIG, SETTINGS, parse_readings

os.environ["PATHWAY_THREADS"] = str(SETTINGS.parallel)

import pathway as pw

REGISTERS = ("import_t1_wh", "import_t2_wh", "export_t1_wh", "export_t2_wh", "gas_dm3")
FIELD_TYPES = {"meter_id": str, "read_at": str, **dict.fromkeys(REGISTERS, int)}


def read_topic() -> pw.Table:
    kafka = {"bootstrap.servers": SETTINGS.kafka, "group.id": SETTINGS.group, "auto.offset.reset": "earliest"}
    options = {
        "rdkafka_settings": kafka | LIBRDKAFKA_CONFIG,
        "topic": SETTINGS.topic,
        "autocommit_duration_ms": SETTINGS.linger_ms,
        "max_backlog_size": SETTINGS.batch,
    }
    if not SETTINGS.packed:
        return pw.io.kafka.read(format="json", schema=pw.schema_from_types(**FIELD_TYPES), **options)
    messages = pw.io.kafka.read(format="plaintext", autogenerate_key=True, **options)
    parsed = messages.select(
        line=pw.apply_with_type(parse_message, list[tuple[*FIELD_TYPES.values()]], pw.this.data)
    )
    return parsed.flatten(pw.this.line).select(
        **{name: pw.this.line[index] for index, name in enumerate(FIELD_TYPES)}
    )


def parse_message(message: str) -> list[tuple[str | int, ...]]:
    return list(map(itemgetter(*FIELD_TYPES), parse_readings(message.encode())))


readings = read_topic().with_columns(
    read_at=pw.this.read_at.dt.strptime("%Y-%m-%dT%H:%M:%S%.fZ").dt.to_utc("UTC")
)
pw.io.postgres.write(readings, SETTINGS.database, "readings", schema_name="peer")

sums = readings.select(
    pw.this.meter_id,
    pw.this.read_at,
    pw.this.gas_dm3,
    import_wh=pw.this.import_t1_wh + pw.this.import_t2_wh,
    export_wh=pw.this.export_t1_wh + pw.this.export_t2_wh,
)
# Table.diff does the same, with a look-up for each column.
previous = sums.ix(sums.sort(key=sums.read_at, instance=sums.meter_id).prev, optional=True)
QUANTITIES = ("import_wh", "export_wh", "gas_dm3")
deltas = sums.select(
    municipality_code="GM" + sums.meter_id.str.slice(4, 8),
    starts_at=sums.read_at.dt.floor(pw.Duration(minutes=15)),
    **{name: sums[name] - pw.coalesce(previous[name], sums[name]) for name in QUANTITIES},
)
keys = (pw.this.municipality_code, pw.this.starts_at)
totals = deltas.groupby(*keys).reduce(
    *keys, **{name: pw.reducers.sum(pw.this[name]) for name in QUANTITIES}, readings=pw.reducers.count()
)
pw.io.postgres.write(
    totals,
    SETTINGS.database,
    "area_totals",
    schema_name="peer",
    output_table_type="snapshot",
    primary_key=[totals.municipality_code, totals.starts_at],
)
pw.run(monitoring_level=pw.MonitoringLevel.NONE)
