"""Reads a whole source once, in parallel: the walk that `check` and `pack` share."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from jaxaug._util.threads import in_order
from jaxaug.data.batching import clips, keep_pixels
from jaxaug.data.decoding.decode import Decoder
from jaxaug.data.example import BrokenImage, Example, check_pixels
from jaxaug.data.options import ReadOptions, usable_cores
from jaxaug.data.paired import in_field
from jaxaug.data.sources.source import Source
from jaxaug.errors import BucketError, InputError

Result = TypeVar("Result")


def survey(
    source: Source,
    indices: Iterable[int],
    options: ReadOptions,
    work: Callable[[int, Example, np.ndarray], Result],
    longest: int | None = None,
) -> Iterator[tuple[int, Result | BrokenImage | InputError]]:
    """Yields in order what `work(index, example, pixels)` gives, or why an example is unusable.

    `longest` is as for `decode_any`. Of a clip, `work` gets the first frame.
    """
    decode = Decoder(source, options)

    def one(index: int) -> tuple[int, Result | BrokenImage | InputError]:
        try:
            example = source.read(index)
            in_full = example.size or example.mask or example.boxes_in_pixels
            pixels = decode(index, example, None if in_full else longest)
            for frame in example.frames[1:]:
                other = decode(index, example._replace(image=frame()))
                clips.check_sizes([pixels.shape[:2], other.shape[:2]])
            check_pixels(len(pixels), pixels.shape[1], options)
            for name, field in source.paired.items():
                if field.kind != "images":
                    field.map_of(example, name, pixels.shape[:2])
                    continue
                with in_field(name):
                    other = decode(index, example._replace(image=example.pictures[name]))
                    field.check_size(other.shape[:2], pixels.shape[:2])
                    keep_pixels.check_form(other, pixels)
            example = example.fitted(*pixels.shape[:2])
            return index, work(index, example, pixels)
        except BucketError:
            raise
        except (BrokenImage, InputError) as error:
            return index, error

    return in_order(one, map(int, indices), options.threads or usable_cores())


def labels_of(source: Source, example: Example) -> list[int]:
    """What an example adds to the class counts: its classes or, failing that, its boxes'."""
    if source.has_labels and source.label_type == "class":
        return [example.label]
    if source.has_labels and source.label_type == "multi":
        return np.flatnonzero(example.label).tolist()
    return example.box_labels.tolist()
