"""The source whose items are the rows of `rows.py`."""

from jaxaug.data.sources.items.rows import Rows
from jaxaug.data.sources.items.source import Items
from jaxaug.data.sources.place import Place


class Parquet(Items):
    """Parquet files, such as those of a Hugging Face data set.

    Args:
        source: A file, or a glob such as "data/train-*.parquet". It may be in a bucket.

    Example:
        >>> len(jaxaug.data.Parquet("data/train-*.parquet"))
        6
    """

    takes_path = True
    shard_endings = (".parquet", ".pq")

    def rows_in(self, source: Place) -> Rows:
        from jaxaug.data.sources.parquet.rows import ParquetRows  # pyarrow takes a while

        return ParquetRows(source.path, self.shards_at(source), self.findings)
