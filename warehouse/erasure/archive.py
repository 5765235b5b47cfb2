"""Erase one meter's history from the Parquet archive."""

from datetime import UTC, datetime

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from stroomlijn.core.config import Settings
from warehouse.archive import manifest, parquet, reader
from warehouse.db.connection import open_transaction


def erase_meter_from_archive(settings: Settings, meter_id: str, cutoff: datetime) -> int:
    """Rewrite the files that contain rows of `meter_id` from before `cutoff`; return the erased row count.

    The caller must hold the batch lock. The function is idempotent and safe to interrupt.
    """
    erased_row_count = 0
    with open_transaction(settings) as cursor:
        reader.truncate_reload_tables(cursor)
        manifest.resolve_temporary_files(settings, cursor)
        cursor.execute("select id, source, path, size_bytes, row_count from ops.archive_files order by id")
        for file_id, source, relative_path, size_bytes, row_count in cursor.fetchall():
            path = manifest.resolve_archive_path(settings, relative_path, size_bytes)
            start_timestamp = pl.col(manifest.ARCHIVED_TABLES[source].start_column)
            is_erased = (pl.col("meter_id") == meter_id) & (start_timestamp < cutoff.astimezone(UTC))
            # A reading after the cutoff can contain a gas reading from before it.
            is_gas_erased = (pl.col("meter_id") == meter_id) & (
                pl.col("gas_read_at") < cutoff.astimezone(UTC)
            )
            has_gas_timestamp = source == manifest.READINGS_TABLE.name
            is_affected = is_erased | is_gas_erased if has_gas_timestamp else is_erased
            if not any(
                pl.DataFrame(batch).filter(is_affected).height
                for batch in parquet.read_record_batches(path, [meter_id])
            ):
                continue
            retained_batches = (_drop_rows(batch, is_erased) for batch in parquet.read_record_batches(path))
            if has_gas_timestamp:
                retained_batches = (_clear_gas_columns(batch, is_gas_erased) for batch in retained_batches)
            temporary_path = manifest.get_temporary_path(path)
            [remaining_row_count, *_] = parquet.write_verified_file(
                temporary_path, pq.read_schema(path), filter(len, retained_batches)
            )
            manifest.sync_directory(temporary_path.parent)
            cursor.execute(
                "update ops.archive_files set row_count = %s, size_bytes = %s, sha256 = %s where id = %s",
                [
                    remaining_row_count,
                    temporary_path.stat().st_size,
                    parquet.compute_sha256(temporary_path),
                    file_id,
                ],
            )
            cursor.connection.commit()
            manifest.resolve_temporary_files(settings, cursor)
            erased_row_count += row_count - remaining_row_count
    return erased_row_count


def _drop_rows(batch: pa.RecordBatch, condition: pl.Expr) -> pa.RecordBatch:
    return batch.filter(pl.DataFrame(batch).select(~condition).to_series().to_arrow())


def _clear_gas_columns(batch: pa.RecordBatch, condition: pl.Expr) -> pa.RecordBatch:
    is_gas_erased = pl.DataFrame(batch).select(condition.fill_null(False)).to_series().to_arrow()
    columns = [
        pc.if_else(is_gas_erased, None, batch[name]) if name in ("gas_dm3", "gas_read_at") else batch[name]
        for name in batch.schema.names
    ]
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema)
