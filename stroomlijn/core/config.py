"""Settings, from `STROOMLIJN_*` environment variables and `settings.env` in the instance directory."""

import os
from pathlib import Path
from typing import Annotated

from platformdirs import user_data_path
from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from stroomlijn.core.errors import StroomlijnError
from stroomlijn.core.instance_directory import InstanceDirectory

DEFAULT_CBS_URL = "https://opendata.cbs.nl"
DEFAULT_CBS_TABLES = (
    "83140ENG",
    "84575ENG",
    "86103ENG",
    "81528ENG",
    "85005NED",
    "85592ENG",
    "86059NED",
    "83765NED",
)
_DEFAULT_BOUNDARY_URLS = tuple(
    f"https://cartomap.github.io/nl/wgs84/{name}_2025.geojson" for name in ("provincie", "gemeente")
)

_CommaList = Annotated[
    tuple[str, ...],
    NoDecode,
    BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value),
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="STROOMLIJN_", env_ignore_empty=True, extra="ignore")

    home: Path
    # An external cluster, as host:port,host:port. If unset, the instance runs a managed broker.
    kafka: str | None = None
    # librdkafka properties for every client, as a JSON object: SASL, TLS and so on.
    kafka_options: dict[str, str | int | bool] = Field(default={}, repr=False)
    # The prefix of every topic and consumer group name, so that instances can share a cluster.
    topic_prefix: str = Field(default="", pattern=r"^[A-Za-z0-9._-]{0,100}$")
    # The partition count of the meter topics, and thus the maximum worker count.
    partitions: int = Field(default=12, ge=1, le=4096)
    # The replication factor of new topics; -1 chooses it from the cluster's broker count.
    replication_factor: int = Field(default=-1, ge=-1)
    # A worker that hangs for this long exits, to be restarted.
    stream_hang_seconds: int = Field(default=120, ge=4)
    # The bind address of the workers' health and metrics pages.
    stream_bind: str = "127.0.0.1"
    # The first worker's port; further workers use consecutive ports. If unset, ports are allocated.
    stream_port: int | None = Field(default=None, ge=1, le=65000)
    # An external database. If unset, the instance runs a managed PostgreSQL cluster.
    database_url: str | None = Field(default=None, repr=False)
    # Create and use no roles, for a server that accepts only the user of `database_url`. Access then cannot
    # be shared.
    single_login: bool = False
    # Alert destinations: webhook or Apprise URLs, separated by spaces.
    alert_urls: str = Field(default="", repr=False)
    # The watchdog's polling interval, and its alert thresholds; 0 disables a threshold.
    watch_seconds: float = Field(default=30, gt=0, le=3600)
    max_lag_seconds: float = Field(default=600, ge=0, le=86_400)
    stale_readings_hours: float = Field(default=6, ge=0, le=100_000)
    stale_batch_hours: float = Field(default=26, ge=0, le=100_000)
    stale_cbs_hours: float = Field(default=72, ge=0, le=100_000)
    # Settled weeks of raw readings older than this move to Parquet files, by default in `archive/`.
    raw_retention_days: int = Field(default=35, ge=0, le=100_000)
    archive_dir: Path | None = None
    # The retention of dead letters, runs, check results, resolved alerts and Airflow's history.
    history_retention_days: int = Field(default=90, ge=1, le=100_000)
    # The bind address of the built-in dashboards. If the port is unset, one is allocated.
    dashboard_host: str = "127.0.0.1"
    dashboard_port: int | None = Field(default=None, ge=1, le=65535)
    # All meters are simulated, so dashboards show individual meters without a login. Set by `demo`.
    simulated_fleet: bool = False
    # For `metabase sync`: the Metabase URL, and an administrator, created if Metabase has no user yet.
    metabase_url: str | None = None
    metabase_email: str | None = None
    metabase_password: str | None = Field(default=None, repr=False)
    # The warehouse's host:port as reached from Metabase, if it differs from the local address.
    metabase_warehouse_address: str | None = Field(default=None, pattern=r"^.+:[0-9]{1,5}$")
    # Custom all-in price and feed-in compensation, for the cost of ending net metering. If unset, the CBS
    # values apply.
    electricity_eur_per_kwh: float | None = Field(default=None, ge=0, le=10)
    feed_in_eur_per_kwh: float | None = Field(default=None, ge=-10, le=10)
    # StatLine's OData service, or a directory of downloaded tables that replaces it.
    cbs_url: str = Field(default=DEFAULT_CBS_URL, pattern=r"^https?://[^/@\s]+(/\S*)?$")
    cbs_dir: Path | None = None
    # The default tables to fetch, and the GeoJSON files of provinces and municipalities.
    cbs_tables: _CommaList = DEFAULT_CBS_TABLES
    cbs_boundary_urls: _CommaList = ()
    # The inactivity timeout of a request in seconds, and the maximum number of attempts per page.
    cbs_timeout: float = Field(default=30, gt=0, le=3600)
    cbs_attempts: int = Field(default=5, ge=1, le=20)

    @property
    def boundary_urls(self) -> tuple[str, ...]:
        # With a custom `cbs_url`, such as a mirror, no other host is contacted by default.
        return self.cbs_boundary_urls or (_DEFAULT_BOUNDARY_URLS if self.cbs_url == DEFAULT_CBS_URL else ())

    @property
    def instance_directory(self) -> InstanceDirectory:
        return InstanceDirectory(self.home)

    @property
    def kafka_servers(self) -> str:
        return self.kafka or self._get_managed_kafka_address()

    @property
    def warehouse_url(self) -> str:
        return self.database_url or self._get_managed_database_url()

    # `stroomlijn env` exports the managed services' addresses, which must not be classified as external.
    @property
    def is_kafka_managed(self) -> bool:
        return not self.kafka or (
            self.instance_directory.state_path.exists() and self.kafka == self._get_managed_kafka_address()
        )

    @property
    def is_postgres_managed(self) -> bool:
        url = self.database_url
        return not url or (
            self.instance_directory.state_path.exists() and url == self._get_managed_database_url()
        )

    def _get_managed_kafka_address(self) -> str:
        return f"127.0.0.1:{self.instance_directory.get_port('kafka')}"

    def _get_managed_database_url(self) -> str:
        password = self.instance_directory.get_secret("postgres")
        port = self.instance_directory.get_port("postgres")
        return f"postgresql://stroomlijn:{password}@127.0.0.1:{port}/stroomlijn"


def load_settings(instance_path: Path | None = None) -> Settings:
    """Load the settings of `instance_path`, by default STROOMLIJN_HOME or the user's data directory.

    Raise StroomlijnError if a setting is invalid.
    """
    instance_path = Path(instance_path or os.environ.get("STROOMLIJN_HOME") or user_data_path("stroomlijn"))
    instance_path = instance_path.expanduser().resolve()
    try:
        return Settings(home=instance_path, _env_file=instance_path / "settings.env")  # type: ignore[call-arg]
    except ValidationError as error:
        # str(error) would include the value, which may be a password.
        first_error = error.errors()[0]
        raise StroomlijnError(
            f"STROOMLIJN_{str(first_error['loc'][0]).upper()}: {first_error['msg']}."
        ) from None
    except SettingsError as error:
        raise StroomlijnError(f"A STROOMLIJN_* setting is not valid JSON: {error}.") from None
