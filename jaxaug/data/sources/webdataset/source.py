"""The source whose items are the rows of `rows.py`."""

from collections.abc import Mapping
from typing import Any

from jaxaug.data.sources.items.rows import Rows
from jaxaug.data.sources.items.source import Items
from jaxaug.data.sources.place import Place
from jaxaug.data.sources.webdataset.rows import TarRows

_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")


class WebDataset(Items):
    """WebDataset's tar shards. Pickles in them are never loaded.

    Args:
        source: A file, a glob, or a pattern such as "train-{000..146}.tar". It may be in a bucket.

    Example:
        >>> len(jaxaug.data.WebDataset("shards/train-{0..1}.tar"))
        6
    """

    takes_path = True

    @classmethod
    def recognizes(cls, place: Place, options: Mapping[str, Any]) -> bool:
        return bool(place.matches(*_ENDINGS))

    def rows_in(self, source: Place) -> Rows:
        return TarRows(source.path, source.shards(*_ENDINGS), self.findings)
