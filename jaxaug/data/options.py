"""The options of `load`, which explains each. They are keys of a config's `data` section too."""

import math
import numbers
import os
from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic
from pydantic import Field, NonNegativeInt, PositiveInt

from jaxaug._util import limits
from jaxaug.config.schema import Schema
from jaxaug.errors import brief


def _repeated(count: int) -> Any:
    return pydantic.BeforeValidator(lambda x: x if isinstance(x, list | tuple) else (x,) * count)


def _rising(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError(f"give the lower end first, got {list(pair)}.")
    return pair


def _apart(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] == pair[1]:
        raise ValueError(f"give two different ends, got {list(pair)}.")
    return pair


def _few_pixels(size: tuple[int, int]) -> tuple[int, int]:
    if size[0] * size[1] > limits.OUTPUT_PIXELS:
        raise ValueError(f"{list(size)} is over the limit of {limits.OUTPUT_PIXELS} pixels.")
    return size


def _balanced_or_weights(value: Any) -> Any:
    weights = value.tolist() if hasattr(value, "tolist") else value
    if weights is None or (isinstance(weights, str) and weights == "balanced"):
        return weights
    if not isinstance(weights, list | tuple):
        raise ValueError(f"give 'balanced', or a weight for each example; got {brief(value)}.")
    for index, weight in enumerate(weights):
        if not isinstance(weight, numbers.Real) or not 0 <= float(weight) < math.inf:
            raise ValueError(f"weight {index} is {brief(weight)}, and no number of 0 or more.")
    return [float(weight) for weight in weights]


_RISING = pydantic.AfterValidator(_rising)
Share = Annotated[float, Field(gt=0, le=1)]
Aspect = Annotated[float, Field(ge=1 / limits.ASPECT, le=limits.ASPECT)]
Side = Annotated[int, Field(ge=1, le=limits.SIDE)]
Size = Annotated[tuple[Side, Side], _repeated(2), pydantic.AfterValidator(_few_pixels)]
"""(height, width), or one number for both."""
Crop = Literal[
    "random_resized", "random_clamped", "distorted_box",
    "resize_center", "fixed", "letterbox", "stretch",
]  # fmt: skip
Level = Annotated[int, Field(ge=0, le=255)]
Color = Annotated[tuple[Level, Level, Level], _repeated(3)]
"""(red, green, blue), or one level for a grey."""
Interpolation = Literal["bilinear", "bicubic", "area"]
Area = Annotated[tuple[Share, Share], _RISING]
Ends = Annotated[tuple[float, float], _RISING]
Aspects = Annotated[tuple[Aspect, Aspect], _RISING]


class View(Schema):
    """An entry of `views`. What it leaves out is as the loader's options say."""

    OTHER_NAMES: ClassVar = {"scale": "area", "ratio": "aspect"}
    count: Annotated[int, Field(ge=1, le=limits.VIEWS)] = 1
    size: Size | None = None
    crop: Crop | None = None
    area: Area | None = None
    aspect: Aspects | None = None
    interpolation: Interpolation | None = None


def _few_views(views: list[View]) -> list[View]:
    if not 0 < (count := sum(view.count for view in views)) <= limits.VIEWS:
        raise ValueError(f"there must be 1 to {limits.VIEWS} views, got {count}.")
    return views


class Stage(Schema):
    """An entry of a schedule of sizes. It lasts from its step or epoch until the next entry's."""

    size: Size
    step: Annotated[int, Field(ge=0, le=limits.STEPS)] | None = None
    epoch: Annotated[float, Field(ge=0, le=limits.STEPS)] | None = None


def _size_or_schedule(value: Any) -> Any:
    if not isinstance(value, list | tuple) or not any(isinstance(x, dict | Stage) for x in value):
        return _ONE_SIZE.validate_python(value)
    if len(value) > limits.SIZES:
        raise ValueError(f"a schedule has at most {limits.SIZES} sizes, got {len(value)}.")
    stages = [Stage.parse(entry, f"entry {place}") for place, entry in enumerate(value)]
    if any(stage.step for stage in stages) and any(stage.epoch for stage in stages):
        raise ValueError("count a schedule in steps or in epochs, not in both.")
    starts = [stage.step or stage.epoch or 0 for stage in stages]
    if starts[0] or starts != sorted(set(starts)):
        raise ValueError(f"each size needs a later step or epoch, from 0 on; got {starts}.")
    return stages


_ONE_SIZE: Any = pydantic.TypeAdapter(Size)
Sizes = Annotated[Any, pydantic.AfterValidator(_size_or_schedule)]
"""A `Size`, or a list of `Stage`s."""


def stages_of(size: Sizes) -> list[Stage]:
    return size if isinstance(size, list) else [Stage(size=size)]


class ReadOptions(Schema):
    """How images are decoded, by `load`, `check` and `pack` alike."""

    OTHER_NAMES: ClassVar = {
        **dict.fromkeys(("num_workers", "workers", "num_threads", "num_parallel_calls"), "threads"),
        **dict.fromkeys(("scale", "area_range"), "area"),
        **dict.fromkeys(("ratio", "aspect_ratio", "aspect_ratio_range"), "aspect"),
        **dict.fromkeys(("image_size", "input_size"), "size"),
        **dict.fromkeys(("num_repeats", "aug_repeats"), "repeats"),
        **dict.fromkeys(("grayscale", "color_mode"), "channels"),
        **dict.fromkeys(("num_frames", "clip_len"), "frames"),
        "crop_pct": "crop_fraction",
        "prefetch_factor": "prefetch",
        "validation_split": "val_fraction",
        "sampler": "sampling",
    }

    exif: bool | None = None
    background: Color | None = (255, 255, 255)
    pixel_range: Annotated[Ends, pydantic.AfterValidator(_apart)] | None = None
    keep_pixels: bool = False
    draft: bool = False
    max_pixels: PositiveInt = 500_000_000
    on_error: Literal["raise", "skip"] = "raise"
    threads: Annotated[int, Field(ge=1, le=limits.THREADS)] | None = None


class _Resized(Schema):
    interpolation: Interpolation = "bilinear"
    antialias: bool = True


class _RandomWindow(_Resized):
    area: Area = (0.08, 1.0)
    aspect: Aspects = (3 / 4, 4 / 3)


class _CenterWindow(_Resized):
    crop_fraction: Annotated[float, Field(ge=0.01, le=1)] = 0.875
    crop_first: bool = False


class _DistortedBox(_RandomWindow, _CenterWindow):
    min_object_covered: Annotated[float, Field(ge=0, le=1)] = 0.1
    max_attempts: Annotated[int, Field(ge=1, le=10_000)] = 10
    fallback: Literal["center", "whole"] = "center"


class _Filled(Schema):
    fill: Level = 0


class _Fixed(_Filled):
    padding: Annotated[int, Field(ge=0, le=limits.SIDE)] = 0


class _Letterbox(_Resized, _Filled):
    pass


CROPS: dict[str, type[Schema]] = {
    **dict.fromkeys(("random_resized", "random_clamped"), _RandomWindow),
    "distorted_box": _DistortedBox,
    "resize_center": _CenterWindow,
    "fixed": _Fixed,
    "letterbox": _Letterbox,
    "stretch": _Resized,
}
"""The options that each crop takes."""


class LoaderOptions(ReadOptions, _DistortedBox, _Fixed):
    crop: Crop | None = None
    channels: Literal[1, 3] = 3
    views: Annotated[list[View], pydantic.AfterValidator(_few_views)] | None = None
    frames: Annotated[int, Field(ge=1, le=limits.FRAMES)] | None = None
    frame_stride: Annotated[int, Field(ge=1, le=limits.FRAMES)] = 1
    shuffle: bool = True
    sampling: Annotated[Any, pydantic.AfterValidator(_balanced_or_weights)] = None
    repeats: Annotated[int, Field(ge=1, le=limits.REPEATS)] = 1
    with_index: bool = False
    with_origin: bool = False
    val_fraction: Annotated[float, Field(gt=0, lt=1)] | None = None
    split_seed: NonNegativeInt = 0
    prefetch: Annotated[int, Field(ge=0, le=limits.BATCHES_AHEAD)] = 2
    read_block: Annotated[int, Field(ge=1, le=limits.BATCH_SIZE)] | None = None
    cache: bool = False
    decoder: Literal["cpu", "dali"] = "cpu"

    @pydantic.model_validator(mode="after")
    def _pixels_can_be_kept(self) -> Self:
        filters = {self.interpolation, *(view.interpolation for view in self.views or ())}
        others = {
            "pixel_range": self.pixel_range,
            "fill": self.fill,
            "channels=1": self.channels == 1,
            "antialias=False": not self.antialias,
            "interpolation='area'": "area" in filters,
        }
        for name in filter(others.__getitem__, others) if self.keep_pixels else ():
            raise ValueError(f"keep_pixels does not go with {name}, which is for 8-bit RGB.")
        return self


class SizedOptions(LoaderOptions):
    size: Sizes


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
