"""The options of `Items`, `Parquet` and `WebDataset`."""

from jaxaug.data.sources.options import FeatureNames, TableOptions


class ItemOptions(TableOptions, FeatureNames):
    mask_feature: str | None = None
    """The name of the mask in an item, if it is not "mask"."""
