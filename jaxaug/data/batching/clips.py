"""Which frames of an example make its clip."""

import functools

import numpy as np

from jaxaug._util import limits
from jaxaug.data.example import BrokenImage, Example
from jaxaug.data.options import LoaderOptions
from jaxaug.data.sources.source import Source
from jaxaug.errors import InputError


def length(source: Source, options: LoaderOptions) -> int:
    """The frames of each clip in a batch, or 0 for a source of still images."""
    if not source.clip_lengths:
        if options.frames or options.frame_stride > 1:
            raise InputError(
                "frames and frame_stride are for a source of clips, whose items have a 'video': "
                "a list of images, or a (T, H, W, C) array."
            )
        return 0
    if options.views or source.has_targets:
        others = {"views": options.views, "boxes": source.max_boxes, "masks": source.has_masks}
        other = next(filter(others.get, others), ", ".join(map(repr, source.paired)) or "keypoints")
        raise InputError(f"The loader gives no clips with {other}.")
    if options.frames:
        return options.frames
    shortest, longest = min(source.clip_lengths), max(source.clip_lengths)
    if shortest != longest or longest > limits.FRAMES:
        raise InputError(
            f"The first clips have {shortest} to {longest} frames. Set frames to how many to take."
        )
    return len(range(0, longest, options.frame_stride))


def frames_of(
    source: Source, index: int, example: Example, options: LoaderOptions, uniform: float | None
) -> list[bytes | np.ndarray]:
    """A run of frames that starts where `uniform` says, or else lies in the middle.

    A clip that is too short for `frames` repeats its last frame.
    """
    count, stride, given = length(source, options), options.frame_stride, len(example.frames)
    if not options.frames and given not in source.clip_lengths:
        raise InputError(
            f"{source.name(index)} has {given} frames, and the first clips "
            f"{min(source.clip_lengths)}. Set frames to how many to take."
        )
    spare = given - 1 - (count - 1) * stride
    start = max(0, spare // 2 if uniform is None else int(uniform * (spare + 1)))
    frame = functools.cache(lambda number: example.frames[number]())
    return [frame(min(start + i * stride, given - 1)) for i in range(count)]


def check_sizes(sizes: list[tuple[int, int]]) -> None:
    for height, width in set(sizes) - {sizes[0]}:
        raise BrokenImage(f"it has frames of {sizes[0][1]}x{sizes[0][0]} and of {width}x{height}")
