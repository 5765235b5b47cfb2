"""The environment variables that point other programs at an instance."""

from stroomlijn.core.config import Settings
from stroomlijn.stack.airflow_config import prepare_airflow
from warehouse.batch.dbt_project import prepare_dbt_project


def build_environment(settings: Settings) -> dict[str, str]:
    """Write the dbt and Airflow configuration files, and return the variables for `stroomlijn env`."""
    return {
        "STROOMLIJN_HOME": str(settings.home),
        "STROOMLIJN_KAFKA": settings.kafka_servers,
        "STROOMLIJN_DATABASE_URL": settings.warehouse_url,
        **prepare_dbt_project(settings),
        **prepare_airflow(settings),
    }
