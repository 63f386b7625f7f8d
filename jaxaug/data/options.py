"""The options of `load`, `check` and `pack`. `load`'s are also a config's `data` section."""

import os
from typing import Annotated, Any, ClassVar, Literal

import pydantic
from pydantic import Field, NonNegativeInt, PositiveInt

from jaxaug import limits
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


_RISING = pydantic.AfterValidator(_rising)
Share = Annotated[float, Field(gt=0, le=1)]
Aspect = Annotated[float, Field(ge=1 / limits.ASPECT, le=limits.ASPECT)]
Side = Annotated[int, Field(ge=1, le=limits.SIDE)]
Size = Annotated[
    tuple[Side, Side], pydantic.BeforeValidator(_pair), pydantic.AfterValidator(_few_pixels)
]
"""(height, width), or one number for both."""
Crop = Literal["random_resized", "distorted_box", "resize_center", "fixed", "letterbox"]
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
    }

    num_classes: Annotated[int, Field(ge=1, le=limits.CLASSES)] | None = None
    flat: bool = False
    class_order: Literal["text", "number"] | None = None
    label_offset: int = 0
    root: Annotated[str, pydantic.BeforeValidator(str)] | None = None
    path_column: str | None = None
    label_column: str | None = None
    image_feature: str | None = None
    label_feature: str | None = None
    box_feature: str = "image/object/bbox"
    box_label_feature: str = "image/object/class/label"
    max_boxes: Annotated[int, Field(ge=1, le=limits.BOXES)] | None = None
    masks: bool = False
    keypoints: bool = False
    data_dir: Annotated[str, pydantic.BeforeValidator(str)] | None = None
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
