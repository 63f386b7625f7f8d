"""Joins the two stages: a config becomes loaders and transforms, and batches reach the devices."""
