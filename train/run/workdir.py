"""The files of a workdir, and a run's hold on it, so that it overwrites nobody else's."""

import contextlib
import re
import uuid
from collections.abc import Callable, Iterator

from jaxaug.errors import InputError
from jaxaug.train.run import store

RUN, INVENTORY, CURVES = "run.json", "inventory.npz", "curves.png"
METRICS, SUPERSEDED = "metrics.jsonl", "metrics-superseded.jsonl"
COMPILATION_CACHE = "compilation_cache"
_LOCK, _OWNER = ".lock", ".owner"
_REPLACED = (RUN, INVENTORY, CURVES, METRICS, SUPERSEDED, "checkpoints", _LOCK, _OWNER)
_SKIPPED, _TOKEN = re.compile(r"skipped(-\d+)?\.json"), re.compile(rb"[0-9a-f]{32}")


def check_free(workdir: store.Place) -> None:
    """For a folder that holds no run: refuses it if a run would overwrite or delete anything."""
    for name, is_file in store.listing(workdir).items():
        if name in _REPLACED or _SKIPPED.fullmatch(name):
            place = workdir / name
            content = store.read(place) if is_file else store.children(place)
            # A run that failed before it wrote run.json leaves its hold on a bucket.
            if content and not (name == _OWNER and _TOKEN.fullmatch(store.read(place))):
                raise InputError(
                    f"{place} belongs to no run of jaxaug's, and a run would write over it. "
                    "Move it, or use a new workdir."
                )


@contextlib.contextmanager
def claimed(workdir: store.Place) -> Iterator[Callable[[], None]]:
    """Holds the workdir. Gives a function that raises if a later run has taken it over."""
    if store.is_remote(workdir):
        yield _take_over(workdir)
        return
    import filelock  # only here, so that --help is quick

    lock = filelock.FileLock(workdir / _LOCK, blocking=False)  # dropped however the process ends
    try:
        workdir.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{workdir} is busy: another run is using it.") from None
    except OSError as error:
        raise InputError(f"Cannot use {workdir} as the workdir: {error.strerror}.") from None
    try:
        yield lambda: None
    finally:
        lock.release()


def _take_over(workdir: store.Place) -> Callable[[], None]:
    """A bucket has no lock, and cannot tell a preempted run from a live one. The latest wins."""
    token = uuid.uuid4().hex.encode()
    store.write(workdir / _OWNER, token)

    def check() -> None:
        if store.read(workdir / _OWNER) not in (token, b""):
            raise InputError(f"A later run has taken over {workdir}, so this one writes no more.")

    return check
