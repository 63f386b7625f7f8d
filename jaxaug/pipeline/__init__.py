"""Joins the two stages: batches go onto the devices, and a config becomes loaders and transforms."""
