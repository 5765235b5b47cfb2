"""Processing of a list of tables with error isolation, and the report of the results."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from producers.cbs.odata_client import ServiceUnreachableError
from stroomlijn.core.errors import StroomlijnError
from stroomlijn.events.cbs_messages import TABLE_ID_PATTERN
from stroomlijn.events.kafka_admin import KafkaUnavailableError


@dataclass(frozen=True)
class TableResult:
    table_id: str
    outcome: Literal["replayed", "downloaded", "unchanged", "failed"]
    modified_at: datetime | None = None
    cell_count: int = 0
    error: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return {
            "table_id": self.table_id,
            "outcome": self.outcome,
            "modified_at": self.modified_at,
            "cells": self.cell_count,
            "error": self.error,
        }


@dataclass
class TransferReport:
    tables: list[TableResult]
    boundary_count: int = 0
    # Selections, and boundaries that could not be loaded. These do not fail the command.
    warnings: list[str] = field(default_factory=list)

    @property
    def failed_tables(self) -> list[TableResult]:
        return [table for table in self.tables if table.error]

    def raise_failures(self) -> None:
        """Raise StroomlijnError, with one line per distinct error, if any table failed."""
        table_ids_by_error: dict[str | None, list[str]] = {}
        for table in self.failed_tables:
            table_ids_by_error.setdefault(table.error, []).append(table.table_id)
        if table_ids_by_error:
            lines = (f"{', '.join(table_ids)}: {error}" for error, table_ids in table_ids_by_error.items())
            raise StroomlijnError("\n".join(lines))

    def build_summary(self, success_outcome: str) -> dict[str, Any]:
        """Return the `--json` output. `success_outcome` is the outcome of a table that was transferred."""
        outcomes = [table.outcome for table in self.tables]
        return {
            "checked": len(outcomes),
            **{name: outcomes.count(name) for name in (success_outcome, "unchanged", "failed")},  # type: ignore[arg-type]
            "cells": sum(table.cell_count for table in self.tables),
            "tables": [table.to_dict() for table in self.tables],
            "boundaries": self.boundary_count,
            "warnings": list(self.warnings),
        }


def process_tables(table_ids: Sequence[str], process_table: Callable[[str], TableResult]) -> TransferReport:
    """Call `process_table` for each distinct id in `table_ids`, recording StroomlijnError as a failure.

    KafkaUnavailableError propagates. After a ServiceUnreachableError the remaining tables fail without a
    call.
    """
    results, unreachable_error = [], None
    for table_id in {table_id.lower(): table_id for table_id in table_ids}.values():
        try:
            if unreachable_error:
                raise unreachable_error
            if not re.match(TABLE_ID_PATTERN, table_id):
                raise StroomlijnError("unknown table: expected an id such as 83140ENG.")
            results.append(process_table(table_id))
        except KafkaUnavailableError:
            raise
        except StroomlijnError as error:
            unreachable_error = error if isinstance(error, ServiceUnreachableError) else None
            results.append(TableResult(table_id, "failed", error=str(error)))
    return TransferReport(results)
