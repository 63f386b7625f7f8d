"""`WebDataset`."""
