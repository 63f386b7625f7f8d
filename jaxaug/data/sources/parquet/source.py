"""The source whose items are the rows of `rows.py`."""

from collections.abc import Mapping
from typing import Any

from jaxaug.data.sources.items.rows import Rows
from jaxaug.data.sources.items.source import Items
from jaxaug.data.sources.place import Place

_ENDINGS = (".parquet", ".pq")


class Parquet(Items):
    """Parquet files, such as those of a Hugging Face data set.

    Args:
        source: A file, or a glob such as "data/train-*.parquet". It may be in a bucket.

    Example:
        >>> len(jaxaug.data.Parquet("data/train-*.parquet"))
        6
    """

    takes_path = True

    @classmethod
    def recognizes(cls, place: Place, options: Mapping[str, Any]) -> bool:
        return bool(place.matches(*_ENDINGS))

    def rows_in(self, source: Place) -> Rows:
        from jaxaug.data.sources.parquet.rows import ParquetRows  # pyarrow takes a while

        return ParquetRows(source.path, source.shards(*_ENDINGS), self.findings)
