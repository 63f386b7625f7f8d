"""The `sampling` option as a weight for each example."""

import contextlib

import numpy as np

from jaxaug.data.options import LoaderOptions
from jaxaug.data.sources.base import BrokenImage, Source
from jaxaug.errors import InputError
from jaxaug.progress import progress


def check_order_options(options: LoaderOptions) -> None:
    if options.read_block and (options.sampling is not None or options.repeats > 1):
        raise InputError("read_block reads each example once, so it takes no sampling or repeats.")
    if not options.shuffle and (options.sampling is not None or options.repeats > 1):
        raise InputError("sampling and repeats choose examples at random, so they need shuffle.")


def weights_of(source: Source, members: np.ndarray, options: LoaderOptions) -> np.ndarray | None:
    """For each of `members`, the examples that training may use."""
    if options.sampling is None:
        return None
    if options.sampling == "balanced":
        _, classes, counts = np.unique(labels := _labels(source)[members], False, True, True)
        weights = (labels >= 0) / counts[classes]
    elif len(options.sampling) == len(source):
        weights = np.array(options.sampling)[members]
    else:
        raise InputError(
            f"sampling has {len(options.sampling)} weights, but needs one for each of the "
            f"source's {len(source)} examples."
        )
    if not weights.any():
        raise InputError("sampling gives every example a weight of 0.")
    return weights


def _labels(source: Source) -> np.ndarray:
    """-1 for an example that is too broken to have one."""
    if not source.has_labels or source.label_type != "class":
        raise InputError(
            "sampling='balanced' needs one class for each image. Give weights instead."
        )
    if (known := source.known_labels()) is not None:
        return known
    labels = np.full(len(source), -1, np.int32)
    with progress("Reading labels", len(source), "images") as advance:
        for index in range(len(source)):
            with contextlib.suppress(BrokenImage):
                labels[index] = source.read(index).label
            advance()
    return labels
