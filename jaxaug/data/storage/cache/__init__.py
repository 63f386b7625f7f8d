"""What the loader keeps on the disk and can make again: compiled code, indices and rows.

    cache_folder()/                 may be the user's own, with other things in it
      jaxaug-UID/                   closed to other users
        KIND-SUBJECT/               an entry, such as the rows of one Parquet file
          VERSION.PART              written whole or not at all
          VERSION.host-HOST         touched whenever that host uses this version
        lease-NUMBER                locked by a live process, and lists the entries that it needs

Only files with names of these forms are ever deleted. Any of them may vanish at any moment, so
processes need no lock to read, write or delete one.
"""

from jaxaug.data.storage.cache.entries import Entry
from jaxaug.data.storage.cache.space import Lease, NoRoom

__all__ = ["Entry", "Lease", "NoRoom"]
