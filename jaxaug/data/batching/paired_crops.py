"""Gives an example's other pictures and dense maps the crop of its image.

Every crop is chosen in the pixels of the smallest picture, and then scaled up. So its edges lie
between whole pixels in all of them.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from jaxaug.data.batching import keep_pixels, targets
from jaxaug.data.batching.job_table import JobTable, Picture
from jaxaug.data.crops import Box, Output, Placement
from jaxaug.data.example import BrokenImage, Example, Form, Layout
from jaxaug.data.options import LoaderOptions
from jaxaug.data.paired import Paired, in_field
from jaxaug.errors import InputError

_BILINEAR = LoaderOptions()  # which, unlike bicubic, gives no value beyond those of the map


def on_grid(outputs: Sequence[Output], paired: Mapping[str, Paired]) -> list[Output]:
    """The image's outputs. Refuses a size or a padding that a smaller picture cannot have."""
    for name, field in paired.items():
        factor = field.scale.denominator
        for output in outputs:
            for option, value in (("size", output.size), ("padding", output.options.padding)):
                if np.any(np.remainder(value, factor)):
                    raise InputError(
                        f"{option}={value} must be a multiple of {factor}, since {name!r} is "
                        f"{field.scale} of the image's size."
                    )
    grid = math.lcm(*(field.scale.denominator for field in paired.values()))
    return [output._replace(grid=grid) for output in outputs]


def outputs_for(field: Paired, outputs: Sequence[Output]) -> list[Output]:
    """With the same uniforms, these choose the same crops as the image's `outputs`."""

    def scaled(output: Output) -> Output:
        height, width, padding, grid = field.scaled(
            (*output.size, output.options.padding, output.grid)
        )
        options = output.options.model_copy(update={"padding": padding})
        return Output((height, width), options, output.training, grid)

    return list(map(scaled, outputs))


def layout(paired: Mapping[str, Paired], size: tuple[int, int], pixel: Form) -> Layout:
    def form(field: Paired) -> Form:
        depth = (field.channels,) * (field.channels > 1)
        own, dtype = pixel if field.kind == "images" else (depth, np.float32)
        return (*field.scaled(size), *own), dtype

    return {name: form(field) for name, field in paired.items()}


def fill_pictures(
    name: str,
    sheet: JobTable,
    examples: Mapping[int, Example],
    decode: Callable[[int, Example], np.ndarray],
) -> dict[int, BrokenImage]:
    """Crops one picture of each example. `examples`, `decode` and the result go by row."""
    pictures: dict[int, Picture] = {row: x.pictures[name] for row, x in examples.items()}

    def decoded(row: int) -> np.ndarray:
        return decode(row, examples[row]._replace(image=pictures[row]))

    with in_field(name):
        errors = sheet.fill(pictures, decoded)
    return {row: BrokenImage(f"its {name!r}: {error}") for row, error in errors.items()}


def paste_map(field: Paired, values: np.ndarray, placed: Placement, out: np.ndarray) -> None:
    """`placed` is the image's. What the map leaves bare is 0, as on the device."""
    placed, out = Placement(*(Box(*field.scaled(box)) for box in placed)), np.atleast_3d(out)
    if field.kind == "nearest":
        out[...] = targets.nearest(values, placed, out.shape[:2], 0)
    else:
        keep_pixels.paste(values, placed, out, _BILINEAR)
