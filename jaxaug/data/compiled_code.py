"""`wait_until_compiled`, for those who want the loader's full speed from its first batch."""

from jaxaug.data.native.features import find_for_python
from jaxaug.data.native.run import run_jobs


def wait_until_compiled() -> None:
    """Returns once the loader's compiled code is in use, and in the cache if that can be written.

    On a new machine a loader gives its first batches more slowly, while that code is compiled in
    the background. Call this before you time a loader, or to fill the cache of a container image.

    Example:
        >>> jaxaug.data.wait_until_compiled()
    """
    find_for_python.wait()
    run_jobs.wait()
