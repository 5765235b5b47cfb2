"""A command line for each JSON output. Its text is its section in `records/json_keys.yml`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class JsonCase:
    command: str
    # `{inputs}` is the `input_directory` fixture. Without a JSON option here, each one is run in turn.
    arguments: str = ""
    fixtures: tuple[str, ...] = ()
    exit_codes: tuple[int, ...] = (0,)
    # Paths of objects whose keys are data, such as card names. Those keys are recorded as `*`.
    mapping_paths: tuple[str, ...] = ()
    # Keys whose list or object may be empty, because it holds no keys of its own in this output.
    empty_keys: tuple[str, ...] = ()
    is_slow: bool = False

    @property
    def name(self):
        return f"{self.command} {self.arguments}".strip()


JSON_CASES = (
    JsonCase("alerts", "--all", ("ingested_events",)),
    JsonCase("alerts check"),
    JsonCase("backup", "{inputs}/backup", ("archive_directory",)),
    JsonCase("batch", "", ("built_marts",), is_slow=True),
    JsonCase("cbs download", "--to {inputs}/downloaded", ("cbs_server",)),
    JsonCase("cbs replay", "--from {inputs}/cbs"),
    JsonCase("dead-letters", "", ("ingested_events",)),
    JsonCase("dead-letters list", "", ("ingested_events",)),
    JsonCase("dead-letters unknown-fields", "", ("ingested_events",)),
    JsonCase("doctor", exit_codes=(0, 1)),
    # The first trial misses the bound, and half its rate fills no message, which ends the search.
    JsonCase(
        "loadtest",
        "--search --meters 1 --rate 20 --per-message 30 --duration 2 --max-p99 0.001 --faults",
        ("external_servers",),
        exit_codes=(1,),
        is_slow=True,
    ),
    JsonCase("maintain", "", ("archive_directory",)),
    JsonCase(
        "metabase sync",
        "",
        ("metabase_server",),
        exit_codes=(1,),
        mapping_paths=("$[].waiting", "$[].failed"),
    ),
    JsonCase("meters forget", "erased --yes", ("built_marts",), is_slow=True),
    JsonCase("meters import", "{inputs}/usage.csv --meter imported --yes", empty_keys=("warnings", "losses")),
    JsonCase(
        "meters register", "{inputs}/registry.csv --dry-run", empty_keys=("amounts", "warnings", "losses")
    ),
    # The instance directory caches the households of each seed, so no other module uses this one.
    JsonCase("meters simulate", "--meters 1 --days 0.1 --seed 7919 --yes"),
    JsonCase("metrics", "", ("built_marts",), is_slow=True),
    JsonCase("metrics", "import_wh --by year --json", ("built_marts",), is_slow=True),
    JsonCase("quality", "--last --json", exit_codes=(0, 1)),
    JsonCase("quality", "--show runs --format=json", ("job_run",)),
    JsonCase("quality", "--show checks --format=json", ("check_results",), is_slow=True),
    JsonCase("quality", "--show profile --format=json", ("check_results",), is_slow=True),
    JsonCase("sql", "'select 1 as total, 2 as total'"),
    JsonCase("status", empty_keys=("pids", "topic_problems", "open_transactions")),
    JsonCase("users add", "added --operator"),
    JsonCase("users list", "", ("existing_user",)),
    JsonCase("users log", "", ("existing_user",)),
    JsonCase("users reset-password", "existing", ("existing_user",)),
    JsonCase("users show-login", "public"),
)
