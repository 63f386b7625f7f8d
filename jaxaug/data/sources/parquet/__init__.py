"""`Parquet`."""
