"""Files at a URL such as gs:// or s3://, for data and runs alike, through `pyarrow.fs`.

Only the store's own "not found" means absent. Any other failure, after pyarrow's retries, is a
`BucketError`. pyarrow is imported at the first request, so that a local path does not pay for it.
"""

import atexit
import contextlib
import ctypes
import datetime
import errno
import functools
import os
import threading
from collections.abc import Iterable, Iterator
from typing import Any

from jaxaug.errors import BucketError, InputError, reason_of

MOST_READS = 256
"""In flight at once, for one loader."""
ANONYMOUS = "anonymous@"
"""Before a bucket's name, it asks for no credentials."""
_S3_ATTEMPTS, _GCS_RETRY_SECONDS = 8, 60
_S3_TIMEOUTS = {"connect_timeout": 10, "request_timeout": 30}  # seconds; pyarrow's are 1 and 3

_connecting = threading.Lock()
_clients: dict[str, tuple[Any, str]] = {}
"""By a bucket's URL: its file system, and the bucket's path in that."""
_opened: dict[str, Any] = {}
"""Files as `version` last saw them. Each holds a size and no connection, and saves a request."""
_versions: dict[str, tuple[tuple[int, int | None], str]] = {}
"""The size and the time at which `version` last opened a file, and the mark that it gave."""


def is_remote(path: object) -> bool:
    return "://" in str(path)


def split(url: str) -> tuple[str, str, str]:
    """The scheme, the bucket and the key."""
    scheme, _, rest = url.partition("://")
    bucket, _, key = rest.partition("/")
    return scheme, bucket, key


def version(url: str) -> tuple[int, str]:
    """A file's size, and a mark that changes with its content: empty if the store keeps none."""
    with _asking(url, "read") as (client, path):
        if client.type_name == "s3":  # whose times are in whole seconds
            _opened[url] = file = client.open_input_file(path)
            return file.size(), file.metadata().get("ETag", b"").decode()
        info = client.get_file_info(path)
        now = info.size, info.mtime_ns
        if not info.is_file or url not in _versions or _versions[url][0] != now:
            _opened[url] = file = _open(client, path)
            generation = client.type_name == "gcs" and file.metadata()["generation"].decode()
            _versions[url] = now, generation or str(info.mtime_ns or "")
        return info.size, _versions[url][1]


def exists(url: str) -> bool:
    if not split(url)[2].strip("/"):  # a whole bucket is no file
        return False
    # pyarrow's own look at a missing file goes on to list a folder of that name.
    with contextlib.suppress(NotFound), _asking(url, "read") as (client, path):
        client.open_input_file(path)
        return True
    return False


def read_part(url: str, offset: int, length: int) -> bytes:
    """One ranged request. Returns less at the file's end."""
    if (file := _opened.get(url)) is None:
        with _asking(url, "read") as (client, path):
            _opened[url] = file = _open(client, path)
    try:  # this runs for each example, and `_asking` takes longer
        length = min(length, file.size() - offset)
        data = file.read_at(length, offset) if length > 0 else b""
    except Exception as error:
        raise _failure("read", url, error) from None
    if len(data) < length:
        raise BucketError(f"Cannot read {url}: only {len(data)} of {length} bytes arrived.")
    return data


def _open(client: Any, path: str) -> Any:
    file = client.open_input_file(path)
    # On GCS, the first use of a file starts a download of all of it, which a seek breaks off.
    if client.type_name == "gcs" and file.size():
        file.seek(file.size() - 1)
    return file


def read(url: str) -> Iterator[bytes]:
    """A whole file, in parts."""
    with _asking(url, "read") as (client, path), client.open_input_stream(path, None) as file:
        yield from iter(functools.partial(file.read, 64 << 20), b"")


def write(url: str, parts: Iterable[bytes]) -> None:
    """The file appears at the end. If `parts` itself raises, pyarrow stores what came before."""
    with _asking(url, "write") as (client, path), client.open_output_stream(path, None) as file:
        for part in parts:
            file.write(part)


def files_in(url: str, recursive: bool) -> list[str]:
    """Their paths from the folder. On GCS, pyarrow lists no folders, so none is given."""
    with _asking(url, "list") as (client, path):
        entries = client.get_file_info(_pyarrow().fs.FileSelector(path, True, recursive))
    return sorted(entry.path[len(path) :].strip("/") for entry in entries if entry.is_file)


def remove(url: str) -> None:
    with contextlib.suppress(NotFound), _asking(url, "remove") as (client, path):
        client.delete_file(path)


def remove_folder(url: str) -> None:
    with contextlib.suppress(NotFound), _asking(url, "remove") as (client, path):
        client.delete_dir(path)


class NotFound(BucketError):
    """The store has answered that there is no such file."""


@contextlib.contextmanager
def _asking(url: str, verb: str) -> Iterator[tuple[Any, str]]:
    """Gives the URL's file system and its path in that, and makes one line of any failure."""
    scheme, bucket, key = split(url)
    with _connecting:
        if (name := f"{scheme}://{bucket}") not in _clients:
            _clients[name] = _connect(scheme, bucket, url)
        client, root = _clients[name]
    try:
        yield client, os.path.join(root, key).rstrip("/")
    except InputError:
        raise
    except Exception as error:  # pyarrow has a class for each of its status codes
        raise _failure(verb, url, error) from None


def _failure(verb: str, url: str, error: Exception) -> BucketError:
    if getattr(error, "errno", None) == errno.ENOENT:
        return NotFound(f"Cannot {verb} {url}: there is no such file or bucket.")
    return BucketError(f"Cannot {verb} {url}: {reason_of(error)}.")


def _connect(scheme: str, bucket: str, url: str) -> tuple[Any, str]:
    arrow = _pyarrow()
    anonymous, name = bucket.startswith(ANONYMOUS), bucket.removeprefix(ANONYMOUS)
    try:
        if scheme == "s3":
            return _s3(arrow, name, anonymous), name
        if scheme in ("gs", "gcs"):
            return _gcs(arrow, anonymous), name
        return arrow.fs.FileSystem.from_uri(f"{scheme}://{bucket}/")
    except (OSError, ImportError, arrow.ArrowException) as error:
        cure = "Use gs://, s3://, abfs://CONTAINER@ACCOUNT.dfs.core.windows.net/ or a local path"
        raise BucketError(f"Cannot open {url}: {reason_of(error)}. {cure}.") from None


def s3_endpoint() -> str | None:
    """None for AWS itself."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    return endpoint.rstrip("/") if endpoint else None


def s3_region(bucket: str) -> str:
    with _asking(f"s3://{bucket}", "open") as (client, _):
        return client.region


def gcs_emulator() -> str | None:
    return os.environ.get("STORAGE_EMULATOR_HOST", "").rstrip("/") or None


def _s3(arrow: Any, bucket: str, anonymous: bool) -> Any:
    endpoint = s3_endpoint()
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    if not endpoint:  # this asks AWS itself, since pyarrow follows no redirect to another region
        with contextlib.suppress(OSError):
            region = arrow.fs.resolve_s3_region(bucket)
    # A client allows as many connections as there are I/O threads when it is made, or else 25.
    threads = arrow.io_thread_count()
    arrow.set_io_thread_count(max(threads, MOST_READS))
    try:
        return arrow.fs.S3FileSystem(
            anonymous=anonymous,
            region=region,
            endpoint_override=endpoint,
            retry_strategy=arrow.fs.AwsStandardS3RetryStrategy(_S3_ATTEMPTS),
            **_S3_TIMEOUTS,
        )
    finally:
        arrow.set_io_thread_count(threads)


def _gcs(arrow: Any, anonymous: bool) -> Any:
    import ssl

    import certifi

    # The wheel's GCS client looks only in /etc/ssl/cert.pem, which Debian and Ubuntu do not have.
    os.environ.setdefault("SSL_CERT_FILE", ssl.get_default_verify_paths().cafile or certifi.where())
    patience = datetime.timedelta(seconds=_GCS_RETRY_SECONDS)  # pyarrow's is 15 minutes
    if not (emulator := gcs_emulator()):
        return arrow.fs.GcsFileSystem(anonymous=anonymous, retry_time_limit=patience)
    scheme, _, host = emulator.rpartition("://")
    return arrow.fs.GcsFileSystem(
        anonymous=True, scheme=scheme or "http", endpoint_override=host, retry_time_limit=patience
    )


@functools.cache
def _pyarrow() -> Any:
    import pyarrow.fs

    atexit.register(disconnect)  # before pyarrow shuts S3 down, which a live client can hang
    os.register_at_fork(after_in_child=_leave_to_the_parent)
    return pyarrow


def disconnect() -> None:
    """The next request reads the environment again."""
    _opened.clear()
    _versions.clear()
    _clients.clear()


def _leave_to_the_parent() -> None:
    """A child must neither use the parent's connections nor close them."""
    global _connecting
    _connecting = threading.Lock()
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((_clients.copy(), _opened.copy())))
    disconnect()
