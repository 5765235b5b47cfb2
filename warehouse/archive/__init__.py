"""The archive: expired raw rows as Parquet files, and their reload for a batch."""
