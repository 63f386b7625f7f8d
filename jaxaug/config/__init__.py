"""Reads configs: typed options, YAML files, and code that is named in them."""
