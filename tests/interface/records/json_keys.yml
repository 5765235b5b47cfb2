# For each case of json_cases.py, the keys of each object, by JSONPath. `*` is a key that is data.
# Released in 0.1.0: add entries, and never remove or change one.
alerts --all:
  $[]: [raised_at, resolved_at, title, message, delivery_error]
alerts check:
  $: [checked, raised]
backup {inputs}/backup:
  $: [archive_files, bytes]
batch:
  $: [meters, cbs, models]
  $.meters: [events, meter_days, rounds, cut_at]
  $.cbs: [built]
  $.models: [built]
cbs download --to {inputs}/downloaded:
  $: [checked, downloaded, unchanged, failed, cells, tables, boundaries, warnings]
  $.tables[]: [table_id, outcome, modified_at, cells, error]
cbs replay --from {inputs}/cbs:
  $: [checked, replayed, unchanged, failed, cells, tables, boundaries, warnings]
  $.tables[]: [table_id, outcome, modified_at, cells, error]
dead-letters:
  $[]: [id, received_at, topic, kafka_partition, kafka_offset, reason, payload]
dead-letters list:
  $[]: [id, received_at, topic, kafka_partition, kafka_offset, reason, payload]
dead-letters unknown-fields:
  $[]: [topic, field_name, events, first_seen_at, last_seen_at]
doctor:
  $[]: [check, result, detail]
loadtest --search --meters 1 --rate 20 --per-message 30 --duration 2 --max-p99 0.001 --faults:
  $: [passed, bound_held, totals_right, verdict, highest_rate, offered_rate, readings, sustained_rate,
    latency_seconds, max_lag, max_memory_mb, generator_behind_seconds, generator_kept_up, is_complete,
    checks, plan, trials]
  $.latency_seconds: [p50, p95, p99, max]
  $.checks[]: [name, expected, found, passed]
  $.plan: [meters, schedule, per_message, faults, workers, max_p99_seconds, search, seed]
  $.plan.schedule: [rate, seconds, ramp_to, burst, burst_every, burst_seconds]
  $.plan.faults: [duplicate, late, garbage, zero, spike]
  $.trials[]: [bound_held, offered_rate, readings, sustained_rate, latency_seconds, max_lag, max_memory_mb,
    generator_behind_seconds, generator_kept_up, is_complete, timeline]
  $.trials[].latency_seconds: [p50, p95, p99, max]
  $.trials[].timeline[]: [second, offered_rate, sent_rate, landed_rate, lag, memory_mb, live_tables_mb,
    p99_seconds]
maintain:
  $: [partitions, archive, retention]
  $.partitions: [made]
  $.archive: [files, rows, bytes, deferred_weeks]
  $.retention: [live.area_quarter_hour, live.stream_minute, raw.dead_letters, raw.stream_losses,
    settlement.changes, ops.runs, ops.alerts, ops.unknown_fields, airflow_logs]
metabase sync:
  $[]: [title, url, cards, waiting, failed]
  $[].waiting: ['*']
  $[].failed: ['*']
meters forget erased --yes:
  $: [erased]
  $.erased: [intermediate.int_portfolio__meter_months, marts.mart_meter_attention, marts.mart_net_metering,
    settlement.meter_days, archive]
meters import {inputs}/usage.csv --meter imported --yes:
  $: [published, files, warnings]
  $.files[]: [file, layout, read, loaded, blank, set_aside, events, reasons, notes, losses]
  $.files[].reasons[]: [reason, count, amounts, examples]
  $.files[].reasons[].amounts: [Wh]
  $.files[].reasons[].examples[]: [row, column, value]
meters register {inputs}/registry.csv --dry-run:
  $: [published, files, warnings]
  $.files[]: [file, layout, read, loaded, blank, set_aside, events, reasons, notes, losses]
  $.files[].reasons[]: [reason, count, amounts, examples]
  $.files[].reasons[].examples[]: [row, column, value]
meters simulate --meters 1 --days 0.1 --seed 7919 --yes:
  $: [published, meters, first_at, last_at]
metrics:
  $[]: [metric, description, by]
metrics import_wh --by year --json:
  $[]: [year, import_wh]
quality --last --json:
  $: [pass, warn, fail, skipped]
quality --show runs --format=json:
  $[]: [id, job, started_by, started_at, seconds, status, outcome]
quality --show checks --format=json:
  $[]: [category, check_name, relation, status, failures, detail]
quality --show profile --format=json:
  $[]: [relation, column_name, row_count, null_count, min_value, max_value, mean_value, since_date]
sql 'select 1 as total, 2 as total':
  $[]: [total, total_2]
status:
  $: [services, lag, dead_letters, losses, unsettled_events, freshness, topic_problems, open_transactions]
  $.services: [kafka, postgres, stream, airflow, dashboard, watchdog]
  $.services.kafka: [healthy, state, pids, address, problem]
  $.services.postgres: [healthy, state, pids, address, problem]
  $.services.stream: [healthy, state, pids, address, problem]
  $.services.airflow: [healthy, state, pids, address, problem]
  $.services.dashboard: [healthy, state, pids, address, problem]
  $.services.watchdog: [healthy, state, pids, address, problem]
  $.lag: [meter.readings, meter.usage, meter.register, cbs.observations]
  $.freshness: [last_reading_at, settled_until, last_batch_at]
users add added --operator:
  $: [host, port, dbname, user, password, url]
users list:
  $[]: [name, login, kind, municipalities, added_at]
users log:
  $[]: [changed_at, actor, action, subject, detail]
users reset-password existing:
  $: [host, port, dbname, user, password, url]
users show-login public:
  $: [host, port, dbname, user, password, url]
