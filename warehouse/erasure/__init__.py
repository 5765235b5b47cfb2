"""Erasure of a meter's history from every store (`stroomlijn meters forget`).

`stroomlijn.erasure_workflow` runs steps 1 to 5 under the batch lock. Steps 1 and 2 share a transaction, as do
steps 4 and 5. A request is pending until the latter commits, and the next run resumes it at step 3.

1. Record the request in `raw.forgotten_meters`: `tables.create_erasure_request`.
2. Remove the meter from the checkpoints: `stream_processors.erasure.erase_from_checkpoints`.
3. Rewrite the Parquet files that contain it: `archive.erase_meter_from_archive`.
4. Delete its rows and mark the request as completed: `tables.erase_meter_from_tables`. That calls
   `warehouse.db.reading_blocks.erase_readings` for raw readings, `redaction` for dead letters and the names
   of unknown fields, and the SQL function `settlement.forget_meter` (`forget_meter.sql`) for settled data.
5. Subtract it from the live aggregates: `stream_processors.erasure.build_live_correction_statements`. The
   statements are built before step 4, which deletes their input, and executed after it.
6. Rebuild the derived marts: `stroomlijn.commands.forget` runs a batch.

From step 1 on, workers drop the erased history from incoming events, so that a replay cannot restore it:
`event_filter`. A restore retains the erasure list (`warehouse.maintenance.backup`) and repeats steps 2 to 6
(`stroomlijn.erasure_workflow.reapply_erasures`).

Steps 2 and 5 are in `stream_processors` because they need the worker's `MeterStateStore`.
"""
