"""Apache Flink: SQL with mini-batching, all of it run in the JVM. Its JDBC connector has no COPY."""

import signal
import sys
from pathlib import Path

from pyflink.common import Configuration
from pyflink.java_gateway import get_gateway
from pyflink.table import EnvironmentSettings, TableEnvironment

from benchmarks.peers.job import SETTINGS

REGISTERS = ("import_t1_wh", "import_t2_wh", "export_t1_wh", "export_t2_wh", "gas_dm3")
REGISTER_COLUMNS_DDL = ", ".join(f"{name} bigint" for name in REGISTERS)

configuration = Configuration()
for key, value in {
    "pipeline.jars": ";".join(jar.as_uri() for jar in Path(sys.prefix, "jars").iterdir()),
    "pipeline.object-reuse": True,
    "parallelism.default": SETTINGS.parallel,
    "state.backend.type": "hashmap",
    # Only for the savepoint at the end: it takes no checkpoints.
    "execution.checkpointing.dir": Path.cwd().as_uri(),
    "table.local-time-zone": "UTC",
    "table.exec.mini-batch.enabled": True,
    "table.exec.mini-batch.allow-latency": f"{SETTINGS.linger_ms} ms",
    "table.exec.mini-batch.size": 100_000,
    "table.optimizer.agg-phase-strategy": "TWO_PHASE",
    "rest.bind-address": "127.0.0.1",
    "jobmanager.bind-host": "127.0.0.1",
    "taskmanager.bind-host": "127.0.0.1",
}.items():
    configuration.set_string(key, str(value))
table_environment = TableEnvironment.create(
    EnvironmentSettings.new_instance().with_configuration(configuration).build()
)


def build_kafka_source_ddl(columns_ddl: str, message_format: str) -> str:
    return f"""({columns_ddl}, arrived as proctime()) with (
        'connector' = 'kafka', 'topic' = '{SETTINGS.topic}', 'format' = '{message_format}',
        'properties.bootstrap.servers' = '{SETTINGS.kafka}', 'properties.max.poll.records' = '5000',
        'properties.enable.metrics.push' = 'false', 'scan.startup.mode' = 'earliest-offset'
        {", 'json.timestamp-format.standard' = 'ISO-8601'" if message_format == "json" else ""})"""


def build_jdbc_sink_ddl(table_name: str) -> str:
    database = SETTINGS.database
    return f"""with (
        'connector' = 'jdbc', 'table-name' = 'peer.{table_name}',
        'url' = 'jdbc:postgresql://{database["host"]}:{database["port"]}/{database["dbname"]}?reWriteBatchedInserts=true',
        'username' = '{database["user"]}', 'password' = '{database["password"]}',
        'sink.buffer-flush.max-rows' = '{SETTINGS.batch}',
        'sink.buffer-flush.interval' = '{SETTINGS.linger_ms} ms')"""


if SETTINGS.packed:
    # The JSON format reads one object per message, so lines are split and read with SQL's functions.
    table_environment.execute_sql(f"create table messages {build_kafka_source_ddl('message string', 'raw')}")
    registers = ", ".join(f"json_value(line, '$.{name}' returning integer) as {name}" for name in REGISTERS)
    table_environment.execute_sql(f"""
        create temporary view parsed as
        select json_value(line, '$.meter_id') as meter_id,
            cast(replace(replace(json_value(line, '$.read_at'), 'T', ' '), 'Z', '') as timestamp(6))
                as read_at,
            {registers}, arrived
        from messages cross join unnest(split(message, chr(10))) as lines (line)""")
else:
    columns = f"meter_id string, read_at timestamp_ltz(6), {REGISTER_COLUMNS_DDL}"
    table_environment.execute_sql(f"create table messages {build_kafka_source_ddl(columns, 'json')}")
    table_environment.execute_sql(f"""
        create temporary view parsed as
        select meter_id, cast(read_at as timestamp(6)) as read_at, {", ".join(REGISTERS)}, arrived
        from messages""")

table_environment.execute_sql(
    f"create table readings (meter_id string, read_at timestamp(6), {REGISTER_COLUMNS_DDL}) "
    f"{build_jdbc_sink_ddl('readings')}"
)
table_environment.execute_sql(f"""
    create table area_totals (
        municipality_code string, starts_at timestamp(6),
        import_wh bigint, export_wh bigint, gas_dm3 bigint, readings bigint,
        primary key (municipality_code, starts_at) not enforced
    ) {build_jdbc_sink_ddl("area_totals")}""")

statements = table_environment.create_statement_set()
statements.add_insert_sql(
    f"insert into readings select meter_id, read_at, {', '.join(REGISTERS)} from parsed"
)
statements.add_insert_sql("""
    insert into area_totals
    select municipality_code, starts_at, sum(import_delta), sum(export_delta), sum(gas_delta), count(*)
    from (
        select
            'GM' || substring(meter_id, 5, 4) as municipality_code,
            timestampadd(minute, cast(-mod(minute(read_at), 15) as int), floor(read_at to minute))
                as starts_at,
            import_wh - coalesce(lag(import_wh) over meter, import_wh) as import_delta,
            export_wh - coalesce(lag(export_wh) over meter, export_wh) as export_delta,
            gas_dm3 - coalesce(lag(gas_dm3) over meter, gas_dm3) as gas_delta
        from (
            select *, import_t1_wh + import_t2_wh as import_wh, export_t1_wh + export_t2_wh as export_wh
            from parsed
        )
        window meter as (partition by meter_id order by arrived)
    )
    group by municipality_code, starts_at""")

# On SIGUSR1 the job stops reading and flushes both sinks, so that the two tables can be compared.
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
job = statements.execute().get_job_client()
signal.sigwait({signal.SIGUSR1})
# PyFlink's own stop_with_savepoint calls a Java method that Flink 2 no longer has.
canonical = get_gateway().jvm.org.apache.flink.core.execution.SavepointFormatType.CANONICAL
job._j_job_client.stopWithSavepoint(True, Path.cwd().as_uri(), canonical).get()
