"""Shipped configs, and the small data set of the quickstart."""
