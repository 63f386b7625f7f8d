"""`Items`, which also gives Parquet's and WebDataset's rows their meaning."""
