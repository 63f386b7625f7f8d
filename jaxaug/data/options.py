"""The options of `load`, `check` and `pack`. `load`'s are also a config's `data` section."""

import math
import numbers
import os
from typing import Annotated, Any, ClassVar, Literal

import pydantic
from pydantic import Field, NonNegativeInt, PositiveInt

from jaxaug import limits
from jaxaug.errors import brief
from jaxaug.schema import Schema


def _pair(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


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
Size = Annotated[
    tuple[Side, Side], pydantic.BeforeValidator(_pair), pydantic.AfterValidator(_few_pixels)
]
"""(height, width), or one number for both."""
Crop = Literal["random_resized", "distorted_box", "resize_center", "fixed", "letterbox", "stretch"]
LabelType = Literal["class", "multi", "float", "text", "boxes", "none"]
Folder = Annotated[str, pydantic.BeforeValidator(str)]
Names = Annotated[list[str], pydantic.BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]
Interpolation = Literal["bilinear", "bicubic", "area"]


class SourceOptions(Schema):
    """How a source is read. docs/data.md explains each."""

    OTHER_NAMES: ClassVar = {
        **dict.fromkeys(("num_workers", "workers", "num_threads", "num_parallel_calls"), "threads"),
        "scale": "area",
        "area_range": "area",
        "ratio": "aspect",
        "aspect_ratio": "aspect",
        "aspect_ratio_range": "aspect",
        "crop_pct": "crop_fraction",
        "prefetch_factor": "prefetch",
        "validation_split": "val_fraction",
        "image_size": "size",
        "input_size": "size",
        "sampler": "sampling",
        "num_repeats": "repeats",
        "aug_repeats": "repeats",
        "grayscale": "channels",
        "color_mode": "channels",
    }

    num_classes: Annotated[int, Field(ge=1, le=limits.CLASSES)] | None = None
    flat: bool = False
    class_order: Literal["text", "number"] | None = None
    label_offset: int = 0
    root: Folder | None = None
    path_column: str | None = None
    label_column: str | list[str] | None = None
    label_type: LabelType | None = None
    label_separator: Annotated[str, Field(min_length=1)] | None = None
    fields: Names | None = None
    split: str | None = None
    image_feature: str | None = None
    label_feature: str | None = None
    box_feature: str = "image/object/bbox"
    box_label_feature: str = "image/object/class/label"
    box_columns: Names | None = None
    box_format: Literal["xyxy", "xywh", "cxcywh"] | None = None
    box_units: Literal["pixels", "fractions"] = "pixels"
    box_origin: Literal[0, 1] | None = None
    max_boxes: Annotated[int, Field(ge=1, le=limits.BOXES)] | None = None
    masks: bool = False
    mask_root: Folder | None = None
    mask_suffix: str = ""
    mask_feature: str | None = None
    keypoints: bool = False
    data_dir: Folder | None = None
    download: bool = False
    exif: bool = True
    pixel_range: Annotated[tuple[float, float], _RISING, pydantic.AfterValidator(_apart)] | None = (
        None
    )
    max_pixels: PositiveInt = 500_000_000
    on_error: Literal["raise", "skip"] = "raise"
    threads: Annotated[int, Field(ge=1, le=limits.THREADS)] | None = None


class LoaderOptions(SourceOptions):
    """How its images become batches."""

    crop: Crop | None = None
    area: Annotated[tuple[Share, Share], _RISING] = (0.08, 1.0)
    aspect: Annotated[tuple[Aspect, Aspect], _RISING] = (3 / 4, 4 / 3)
    min_object_covered: Annotated[float, Field(ge=0, le=1)] = 0.1
    max_attempts: Annotated[int, Field(ge=1, le=10_000)] = 10
    fallback: Literal["center", "whole"] = "center"
    crop_fraction: Annotated[float, Field(ge=0.01, le=1)] = 0.875
    crop_first: bool = False
    padding: Annotated[int, Field(ge=0, le=limits.SIDE)] = 0
    fill: Annotated[int, Field(ge=0, le=255)] = 0
    interpolation: Interpolation = "bilinear"
    antialias: bool = True
    channels: Literal[1, 3] = 3
    shuffle: bool = True
    sampling: Annotated[Any, pydantic.AfterValidator(_balanced_or_weights)] = None
    repeats: Annotated[int, Field(ge=1, le=limits.REPEATS)] = 1
    with_index: bool = False
    val_fraction: Annotated[float, Field(gt=0, lt=1)] | None = None
    split_seed: NonNegativeInt = 0
    prefetch: Annotated[int, Field(ge=0, le=limits.BATCHES_AHEAD)] = 2
    read_block: Annotated[int, Field(ge=1, le=limits.BATCH_SIZE)] | None = None
    cache: bool = False


class SizedOptions(LoaderOptions):
    size: Size


class PackSettings(Schema):
    mode: Literal["raw", "jpg", "smart", "proportion"] = "jpg"
    max_resolution: PositiveInt | None = None
    jpeg_quality: Annotated[int, Field(ge=1, le=100)] = 90
    smart_threshold: NonNegativeInt = 200_000
    jpeg_share: Annotated[float, Field(ge=0, le=1)] = 0.5
    shuffle: bool = False
    seed: NonNegativeInt = 0
    shard_bytes: PositiveInt = 256 << 20


class PackOptions(PackSettings, SourceOptions):
    """All that `jaxaug.data.pack` takes."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
