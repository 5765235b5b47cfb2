"""The parameters of the metering rules (docs/rules.md), shared by the stream, the warehouse and dbt."""

from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Thresholds:
    # 3 x 80 A, the largest small-consumer connection.
    default_capacity_kw: int = 55
    # The maximum flow of a G25 meter, the largest small-consumer gas connection.
    gas_ceiling_dm3_per_hour: int = 40_000
    # Intervals up to this length are `measured`; shorter ones are validated as if they had this length.
    electricity_interval_seconds: int = 900
    gas_interval_seconds: int = 3600
    # A longer sequence of outliers is classified as a meter exchange.
    glitch_max_days: int = 7
    # A delta above the maximum rate is accepted if its rate is at most this multiple of an adjacent one's.
    large_meter_factor: int = 10
    max_gap_days: int = 400
    # The live layer accepts readings after the watermark, and always those of the last this many days.
    live_window_days: int = 2
    # The watermark lags the start of a batch by this long, so that hourly gas readings have arrived.
    cut_delay_hours: int = 2

    def to_environment_variables(self) -> dict[str, str]:
        """Return the variables that dbt's `threshold` macro reads."""
        return {f"DBT_THRESHOLD_{name.upper()}": str(value) for name, value in asdict(self).items()}


THRESHOLDS = Thresholds()
# The time zone of local dates. SQL reads it from `serving.local_timezone()`, and dbt from a project variable.
LOCAL_TIMEZONE = "Europe/Amsterdam"
# The schema `published` suppresses a value aggregated from fewer connections, as Dutch grid operators do.
MIN_PUBLISHED_CONNECTION_COUNT = 10
