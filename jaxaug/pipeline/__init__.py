"""Joins the two stages: a config becomes loaders and transforms."""

from jaxaug._util.packages import lazy_names, require_full_install

require_full_install("jaxaug.pipeline")
__getattr__, __dir__, __all__ = lazy_names(__name__, __file__)
