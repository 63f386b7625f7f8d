"""Fetches many examples from S3 or GCS at once, through TensorStore.

pyarrow needs a thread for each request, and over twice the CPU time. It still decides what is an
error: whatever does not arrive here is read again by `Snapshot.read`.
"""

import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from jaxaug._util import stalls
from jaxaug.data.storage import buckets
from jaxaug.data.storage.snapshots import Extent
from jaxaug.errors import reason_of, warn

_RETRIES = {"max_retries": 4, "initial_delay": "0.1s", "max_delay": "2s"}
_PATIENCE_SECONDS = 60.0  # TensorStore would wait for ever on a connection that has gone silent
_PAUSE_SECONDS = 600.0  # after a failure, so that a lasting one does not double the requests

_is_usable = True


class Fetcher:
    """One loader's connections, with at most `reads` requests in flight for each bucket."""

    def __init__(self, reads: int) -> None:
        self._reads, self._lock = reads, threading.Lock()
        self._stores: dict[tuple[str, str], Any] = {}
        self._paused_until, self._last_arrival, self._has_warned = 0.0, 0.0, False

    def start(self, extent: Extent) -> Callable[[], bytes] | None:
        """A function that waits for the bytes, or None if the caller should read them itself."""
        (file, offset, length), now = extent, time.monotonic()
        if not (_is_usable and file.is_remote) or now < self._paused_until:
            return None
        scheme, bucket, key = buckets.split(file.path)
        try:
            if (store := self._store(scheme, bucket)) is None:
                return None
            future = store.read(key, byte_range=slice(offset, offset + length))
        except (ValueError, TypeError) as error:  # a name that it does not take
            self._paused_until = now + _PAUSE_SECONDS
            return functools.partial(self._read_again, extent, reason_of(error))
        return functools.partial(self._finish, extent, future, now)

    def _store(self, scheme: str, bucket: str) -> Any:
        with self._lock:
            if (scheme, bucket) not in self._stores:
                self._stores[scheme, bucket] = _open(scheme, bucket, self._reads)
            return self._stores[scheme, bucket]

    def _finish(self, extent: Extent, future: Any, started: float) -> bytes:
        try:
            with stalls.watching(lambda: extent.file.path):
                result = self._wait(future, started)
        except (ValueError, TimeoutError) as error:
            return self._read_again(extent, reason_of(error))
        if not _is_of_version(result.stamp.generation, str(extent.file.version.modified)):
            return self._read_again(extent, "its answer does not name the file's version")
        return result.value

    def _wait(self, future: Any, since: float) -> Any:
        """Gives up only when nothing arrives any more: on a slow link, the queue is long."""
        while True:
            try:
                result = future.result(max(since + _PATIENCE_SECONDS - time.monotonic(), 0))
            except TimeoutError:
                if self._last_arrival <= since:
                    raise
                since = self._last_arrival
            else:
                self._last_arrival = time.monotonic()
                return result

    def _read_again(self, extent: Extent, reason: str) -> bytes:
        """Raises if the fault is the file's or the bucket's, and not TensorStore's."""
        data = extent.file.read(extent.offset, extent.length)
        with self._lock:
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
            has_warned, self._has_warned = self._has_warned, True
        if not has_warned:
            reason = reason.partition(" [")[0]  # the server's whole answer follows, with any token
            warn(
                f"Reading {extent.file.path} needs more CPU time for the next "
                f"{_PAUSE_SECONDS / 60:g} minutes, since a request by TensorStore failed: {reason}."
            )
        return data


def _is_of_version(generation: bytes, mark: str) -> bool:
    """TensorStore's generation holds S3's ETag as text, or GCS's generation in 8 bytes."""
    as_number = mark.isdecimal() and generation.endswith(int(mark).to_bytes(8, sys.byteorder))
    return as_number or (bool(mark) and generation.endswith(mark.encode()))


def _open(scheme: str, bucket: str, reads: int) -> Any:
    """None where TensorStore would not ask pyarrow's server with pyarrow's credentials."""
    name = bucket.removeprefix(buckets.ANONYMOUS)
    spec: dict[str, Any] = {"bucket": name}
    if scheme == "s3":
        # Where there is no ~/.aws, "default" prints errors even if it has no need of that.
        keys = "environment" if os.environ.get("AWS_ACCESS_KEY_ID") else "default"
        driver, spec["aws_region"] = "s3", buckets.s3_region(bucket)
        spec["aws_credentials"] = {"type": keys if name == bucket else "anonymous"}
        if endpoint := buckets.s3_endpoint():
            spec["endpoint"] = endpoint
    elif scheme in ("gs", "gcs") and name == bucket:
        driver = "gcs"
        if buckets.gcs_emulator() != os.environ.get("TENSORSTORE_GCS_HTTP_URL"):
            return None
    else:
        return None
    import tensorstore

    spec[f"{driver}_request_concurrency"] = {"limit": reads}
    spec[f"{driver}_request_retries"] = _RETRIES
    return tensorstore.KvStore.open({"driver": driver, **spec}).result()


def _in_child() -> None:
    """TensorStore aborts a forked process that uses it after its parent did."""
    global _is_usable
    _is_usable = "tensorstore" not in sys.modules


os.register_at_fork(after_in_child=_in_child)
