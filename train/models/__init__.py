"""Flax and Haiku classifiers behind one pair of functions."""
