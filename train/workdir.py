"""A run's hold on its workdir, so that no two runs write there."""

import contextlib
import uuid
from collections.abc import Callable, Iterator

import filelock

from jaxaug.errors import InputError
from jaxaug.train import store

_OWNER = ".owner"


@contextlib.contextmanager
def claimed(workdir: store.Place) -> Iterator[Callable[[], None]]:
    """Holds the workdir. Gives a function that raises if a later run has taken it over."""
    if store.is_remote(workdir):
        yield _take_over(workdir)
        return
    lock = filelock.FileLock(workdir / ".lock", blocking=False)  # dropped however the process ends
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
        owner = b""
        with contextlib.suppress(InputError):  # whether the bucket is there, the write will show
            owner = store.read(workdir / _OWNER)
        if owner not in (token, b""):
            raise InputError(f"A later run has taken over {workdir}, so this one writes no more.")

    return check
