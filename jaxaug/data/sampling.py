"""How often training draws each example: by the `sampling` option, or by a mixture's weights."""

import contextlib
from fractions import Fraction

import numpy as np

from jaxaug._util.progress import progress
from jaxaug.data.example import BrokenImage
from jaxaug.data.options import LoaderOptions
from jaxaug.data.order import Part
from jaxaug.data.sources.source import UNKNOWN, Source
from jaxaug.errors import InputError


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


def parts_of(source: Source, members: np.ndarray, options: LoaderOptions) -> list[Part]:
    """Of a mixture with weights."""
    if source.shares and (options.sampling is not None or not options.shuffle):
        raise InputError("A Mixture's weights choose the order: leave out sampling and shuffle.")
    parts = []
    for own, weight in source.shares:
        first, end = members.searchsorted([own.start, own.stop])
        if weight and first == end:
            raise InputError(
                f"val_fraction leaves training none of the source of {source.name(own.start)}."
            )
        parts += [Part(members[first:end], Fraction(weight))] if weight else []
    return parts


def _labels(source: Source) -> np.ndarray:
    """-1 for an example that is too broken to have one."""
    if not source.has_labels or source.label_type != "class":
        raise InputError(
            "sampling='balanced' needs one class for each image. Give weights instead."
        )
    labels = source.label_codes().copy()
    unknown = np.flatnonzero(labels == UNKNOWN).tolist()
    with progress("Reading labels", len(unknown), "images") as advance:
        for index in unknown:
            with contextlib.suppress(BrokenImage):
                labels[index] = source.read(index).label
            advance()
    return labels
