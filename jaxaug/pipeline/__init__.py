"""Joins the two stages: a config becomes loaders and transforms."""

import lazy_loader

from jaxaug.moved import keep_importable

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
keep_importable(__name__, "grid", "photos", "placement")
