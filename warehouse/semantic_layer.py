"""The semantic layer: MetricFlow turns metrics into SQL, and that runs like any other query."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import psycopg2
from dbt.adapters.factory import get_adapter_by_type
from dbt_metricflow.cli.dbt_connectors.adapter_backed_client import AdapterBackedSqlClient
from dbt_metricflow.cli.dbt_connectors.dbt_config_accessor import dbtArtifacts
from metricflow.engine.metricflow_engine import MetricFlowEngine, MetricFlowQueryRequest
from metricflow_semantics.errors.error_classes import MetricFlowException
from metricflow_semantics.model.semantic_manifest_lookup import SemanticManifestLookup

from stroomlijn.core.config import Settings
from stroomlijn.core.errors import StroomlijnError
from warehouse.batch.dbt_runner import DbtRunner
from warehouse.db.connection import open_transaction

_GRAINS = ("day", "week", "month", "quarter", "year")
_TIME_PREFIX = "metric_time__"


@dataclass(frozen=True)
class MetricQuery:
    metrics: Sequence[str]
    group_by: Sequence[str] = ()
    # Pairs of a dimension and an accepted value.
    filters: Sequence[tuple[str, str]] = ()
    first_day: datetime | None = None
    last_day: datetime | None = None


class SemanticLayer:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        DbtRunner(settings)  # Parsing writes the semantic manifest, with user-defined metrics in it.
        manifest = dbtArtifacts.build_semantic_manifest_from_dbt_project_root(
            Path(os.environ["DBT_PROJECT_DIR"])
        )
        self._engine = MetricFlowEngine(
            SemanticManifestLookup(manifest), AdapterBackedSqlClient(get_adapter_by_type("postgres"))
        )
        self.metric_descriptions = {metric.name: metric.description for metric in manifest.metrics}

    def get_dimensions(self, metrics: Sequence[str]) -> dict[str, str]:
        """Map each dimension that all `metrics` share to its MetricFlow filter expression."""
        if unknown_names := [name for name in metrics if name not in self.metric_descriptions]:
            raise StroomlijnError(f"There is no metric {unknown_names[0]}: `stroomlijn metrics` lists them.")
        dimensions = {}
        for item in self._engine.list_group_bys(list(metrics), include_derived_time_granularities=True):
            if not hasattr(item, "dunder_name"):
                if item.type.value == "foreign":
                    dimensions[item.name] = f"Entity('{item.name}')"
            elif item.type.value == "categorical":
                dimensions[item.dunder_name] = f"Dimension('{item.dunder_name}')"
            elif (grain := item.dunder_name.removeprefix(_TIME_PREFIX)) in _GRAINS:
                dimensions[grain] = ""
        return dimensions

    def compile_query(self, metric_query: MetricQuery) -> tuple[str, dict[str, Any]]:
        """Return the SQL of `metric_query` and its bind parameters."""
        dimensions = self.get_dimensions(metric_query.metrics)
        filter_values: dict[str, list[str]] = {}
        for name, value in metric_query.filters:
            filter_values.setdefault(name, []).append(value)
        if unknown_names := [
            name for name in (*metric_query.group_by, *filter_values) if name not in dimensions
        ]:
            raise StroomlijnError(
                f"Unknown dimension {unknown_names[0]}: choose from {', '.join(dimensions)}."
            )
        if filter_values.keys() & _GRAINS:
            raise StroomlijnError("--where cannot filter on time. Use --from and --to.")
        group_by_names = [_TIME_PREFIX + name if name in _GRAINS else name for name in metric_query.group_by]
        request = MetricFlowQueryRequest.create(
            metric_names=metric_query.metrics,
            group_by_names=group_by_names,
            order_by_names=group_by_names,
            # MetricFlow renders filters as templates, so the values stay out of them.
            where_constraints=[
                f"({{{{ {dimensions[name]} }}}})::text = any(:{name}:)" for name in filter_values
            ],
            time_constraint_start=metric_query.first_day,
            time_constraint_end=metric_query.last_day,
        )
        try:
            query = self._engine.explain(request).sql_statement.without_descriptions.sql.replace("%", "%%")
        except MetricFlowException as error:
            raise StroomlijnError(f"MetricFlow cannot compile the query. {error}") from None
        for name in filter_values:
            query = query.replace(f"any(:{name}:)", f"any(%({name})s)")
        return query, filter_values

    def execute_query(self, metric_query: MetricQuery) -> tuple[list[str], list[list[Any]]]:
        """Run `metric_query`. Return the column names, and the rows with at least one non-null metric."""
        query, parameters = self.compile_query(metric_query)
        with open_transaction(self._settings, "operator") as cursor:
            try:
                cursor.execute(query, parameters)
            except psycopg2.errors.UndefinedTable:
                raise StroomlijnError("The marts have not been built yet: run `stroomlijn batch`.") from None
            except psycopg2.Error as error:
                raise StroomlijnError(f"The metric query failed: {str(error).strip()}") from None
            names = [column.name.removeprefix(_TIME_PREFIX) for column in cursor.description or ()]
            records = [dict(zip(names, row, strict=True)) for row in cursor]
        columns = list(dict.fromkeys((*metric_query.group_by, *metric_query.metrics)))
        return columns, [
            [_convert_time_value(name, record[name]) for name in columns]
            for record in records
            if any(record[metric] is not None for metric in metric_query.metrics)
        ]


def _convert_time_value(name: str, value: Any) -> Any:
    if name == "year":
        return value.year
    return value.date() if name in _GRAINS else value
