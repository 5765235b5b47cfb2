# Each command, its arguments by position, and its options.
# Released in 0.1.0: add entries, and never remove or change one.
stroomlijn:
  --version: [flag]
  --help: [flag, spelled -h, spelled --help]
  subcommand: [required]
stroomlijn alerts:
  --all: [flag]
  --format: [optional, default "table", choice table, choice csv, choice json]
  --json: [flag]
  subcommand: [optional]
stroomlijn alerts check:
  --json: [flag]
stroomlijn alerts test: {}
stroomlijn backup:
  argument 1: [required]
  --json: [flag]
stroomlijn batch:
  --only: [optional, choice meters, choice cbs]
  --from: [optional]
  --to: [optional]
  --rebuild: [flag]
  --json: [flag]
stroomlijn catalog:
  --port: [optional, default 0]
  --to: [optional]
stroomlijn cbs:
  subcommand: [required]
stroomlijn cbs download:
  argument 1: [optional, multiple]
  --to: [required]
  --json: [flag]
stroomlijn cbs replay:
  argument 1: [optional, multiple]
  --from: [optional]
  --rate: [optional]
  --years: [optional]
  --if-changed: [flag]
  --json: [flag]
stroomlijn dead-letters:
  --topic: [optional, choice meter.readings, choice meter.usage, choice meter.register, choice
      cbs.observations]
  --limit: [optional, default 50]
  --format: [optional, default "table", choice table, choice csv, choice json]
  --json: [flag]
  subcommand: [optional]
stroomlijn dead-letters export:
  --topic: [optional, choice meter.readings, choice meter.usage, choice meter.register, choice
      cbs.observations]
stroomlijn dead-letters list:
  --topic: [optional, choice meter.readings, choice meter.usage, choice meter.register, choice
      cbs.observations]
  --limit: [optional, default 50]
  --format: [optional, default "table", choice table, choice csv, choice json]
  --json: [flag]
stroomlijn dead-letters retry:
  argument 1: [optional, multiple]
  --all: [flag]
  --file: [optional]
stroomlijn dead-letters unknown-fields:
  --topic: [optional, choice meter.readings, choice meter.usage, choice meter.register, choice
      cbs.observations]
  --format: [optional, choice table, choice csv, choice json, default "table"]
  --json: [flag]
stroomlijn demo:
  --cbs-dir: [optional]
  --home: [optional]
  --airflow: [flag, spelled --airflow, spelled --no-airflow, default true]
  --stop: [flag]
  --feed-only: [flag]
  --yes: [flag]
stroomlijn doctor:
  --format: [optional, default "table", choice table, choice csv, choice json]
  --json: [flag]
stroomlijn down:
  --only: [optional]
stroomlijn env: {}
stroomlijn loadtest:
  --meters: [optional, default 10000]
  --rate: [optional, default 10000]
  --ramp-to: [optional]
  --duration: [optional]
  --per-message: [optional, default 1]
  --burst: [optional, default 1]
  --burst-every: [optional, default 10]
  --burst-seconds: [optional, default 1]
  --faults: [optional, without a value mixed]
  --max-p99: [optional, default 1]
  --search: [flag]
  --workers: [optional, default 1]
  --scratch: [flag]
  --seed: [optional, default 0]
  --output: [optional]
  --chart: [optional]
  --json: [flag]
stroomlijn logs:
  argument 1: [optional, default ""]
  --lines: [optional, spelled --lines, spelled -n, default 40]
  --follow: [flag, spelled --follow, spelled -f]
stroomlijn maintain:
  --only: [optional, choice partitions, choice archive, choice retention]
  --keep-days: [optional]
  --json: [flag]
stroomlijn metabase:
  subcommand: [required]
stroomlijn metabase sync:
  --timeout: [optional, default 120]
  --json: [flag]
stroomlijn meters:
  subcommand: [required]
stroomlijn meters edit:
  --meter: [required]
  --from: [required, spelled --from, spelled --date]
  --to: [optional]
  --import-kwh: [optional]
  --import-t2-kwh: [optional]
  --export-kwh: [optional]
  --export-t2-kwh: [optional]
  --gas-m3: [optional]
  --by: [required]
  --reason: [required]
  --yes: [flag]
stroomlijn meters forget:
  argument 1: [optional, multiple]
  --meter: [optional, multiple]
  --before: [optional]
  --yes: [flag, spelled --yes, spelled -y]
  --json: [flag]
stroomlijn meters import:
  argument 1: [required, multiple]
  --meter: [optional]
  --meter-from: [optional, choice file, choice folder]
  --column: [optional, multiple]
  --interval: [optional]
  --timezone: [optional]
  --dry-run: [flag]
  --set-aside: [optional]
  --decimal: [optional, choice point, choice comma]
  --date-order: [optional, choice day-first, choice month-first]
  --encoding: [optional, default "utf-8"]
  --json: [flag]
  --layout: [optional]
  --sheet: [optional, multiple]
  --yes: [flag]
stroomlijn meters p1:
  argument 1: [required]
  --meter: [optional]
  --baud: [optional, choice 115200, choice 9600]
  --yes: [flag]
stroomlijn meters register:
  argument 1: [required]
  --dry-run: [flag]
  --set-aside: [optional]
  --decimal: [optional, choice point, choice comma]
  --date-order: [optional, choice day-first, choice month-first]
  --encoding: [optional, default "utf-8"]
  --json: [flag]
  --sheet: [optional, multiple]
  --yes: [flag]
stroomlijn meters simulate:
  --meters: [optional, default 1000]
  --seed: [optional, default 1]
  --days: [optional]
  --from: [optional]
  --to: [optional]
  --interval: [optional]
  --live: [flag]
  --duration: [optional]
  --per-message: [optional, default 1000]
  --faults: [flag]
  --truth: [optional]
  --json: [flag]
  --yes: [flag]
stroomlijn metrics:
  argument 1: [optional, multiple]
  --by: [optional, default "year"]
  --where: [optional, multiple]
  --from: [optional]
  --to: [optional]
  --format: [optional, default "table", choice table, choice csv, choice json]
  --json: [flag]
stroomlijn quality:
  --last: [flag]
  --show: [optional, choice checks, choice runs, choice profile]
  --thorough: [flag]
  --format: [optional, default "table", choice table, choice csv, choice json]
  --json: [flag]
stroomlijn restore:
  argument 1: [required]
  --replace: [flag]
stroomlijn serve:
  argument 1: [required]
stroomlijn sql:
  argument 1: [required]
  --format: [optional, default "table", choice table, choice csv, choice json]
  --json: [flag]
stroomlijn status:
  --json: [flag]
stroomlijn up:
  --only: [optional]
  --workers: [optional]
stroomlijn users:
  subcommand: [required]
stroomlijn users add:
  argument 1: [required]
  --municipality: [optional, multiple, spelled --municipality, spelled -m]
  --operator: [flag]
  --json: [flag]
stroomlijn users change:
  argument 1: [required]
  --municipality: [optional, multiple, spelled --municipality, spelled -m]
  --operator: [flag]
stroomlijn users list:
  --format: [optional, default "table", choice table, choice csv, choice json]
  --json: [flag]
stroomlijn users log:
  --lines: [optional, spelled --lines, spelled -n, default 50]
  --format: [optional, default "table", choice table, choice csv, choice json]
  --json: [flag]
stroomlijn users remove:
  argument 1: [required]
stroomlijn users reset-password:
  argument 1: [required]
  --json: [flag]
stroomlijn users show-login:
  argument 1: [required, choice public, choice dashboard, choice operator, choice worker, choice
      dbt]
  --json: [flag]
stroomlijn wait:
  --timeout: [optional, default 600]
