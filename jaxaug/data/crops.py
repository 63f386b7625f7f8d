"""What is cut from each image: one output, or several views. native/windows.py has the crops."""

from typing import Any, NamedTuple, TypeVar

import numpy as np

from jaxaug.data.native import jobs
from jaxaug.data.options import CROPS, LoaderOptions, View
from jaxaug.errors import InputError

RANDOM = ("random_resized", "random_clamped", "distorted_box")
Options = TypeVar("Options", bound=LoaderOptions)


class Box(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    def of(self, image: np.ndarray) -> np.ndarray:
        """A view of that part of `image`."""
        return image[self.top : self.top + self.height, self.left : self.left + self.width]


class Placement(NamedTuple):
    """`window` of the image is resized onto `target` of the output, which it may overhang."""

    window: Box
    target: Box

    def move(self, boxes: np.ndarray) -> np.ndarray:
        """Takes (N, 4) xyxy boxes from the image's pixels to the output's, inside the window."""
        top, left, height, width = self.window
        corners = np.clip(boxes.reshape(-1, 2, 2), [left, top], [left + width, top + height])
        return self.move_points(corners)[0].reshape(-1, 4)

    def move_points(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where (..., 2) points of the image lie on the output, and which are in the window."""
        window, target = self
        shares = (points - [window.left, window.top]) / [window.width, window.height]
        inside = np.all((shares >= 0) & (shares <= 1), axis=-1)
        return shares * [target.width, target.height] + [target.left, target.top], inside


class Output(NamedTuple):
    size: tuple[int, int]
    options: LoaderOptions
    training: bool
    grid: int = 1
    """The edges of the window and of the target are multiples of this."""

    @property
    def crop(self) -> str:
        return self.options.crop or ("random_resized" if self.training else "resize_center")

    def row(self) -> tuple[Any, ...]:
        """For a table of `jobs.VIEW`."""
        options = self.options
        return (
            *(0, *self.size, options.channels),
            *(jobs.CROPS.index(self.crop), jobs.FILTERS.index(options.interpolation)),
            *(self.training, options.crop_first, options.fallback == "center"),
            *(options.padding, options.fill, options.antialias, self.grid),
            *(*options.area, *options.aspect, options.crop_fraction),
        )


def outputs_of(options: LoaderOptions, size: tuple[int, int], training: bool) -> list[Output]:
    """One for each view, in their order."""
    outputs = []
    for view in options.views or [View()]:
        own = view.model_dump(exclude={"count", "size"}, exclude_none=True)
        output = Output(view.size or size, options.model_copy(update=own), training)
        outputs += [output] * view.count
    return outputs


def with_default_crop(options: Options, training: bool, has_targets: bool) -> Options:
    """A source with boxes or masks is evaluated whole, since a crop would lose objects."""
    centered = options.stated().keys() & {"crop_fraction", "crop_first"}
    whole = has_targets and not (training or options.crop or centered)
    return options.model_copy(update={"crop": "letterbox"}) if whole else options


def idle_options(options: LoaderOptions, training: bool) -> dict[str, str]:
    """The stated options that none of the chosen crops takes, each with the reason."""
    chosen = {output.crop for output in outputs_of(options, (1, 1), training)}
    idle, ours = {}, " or ".join(sorted(chosen))
    for name in options.stated():
        takers = [crop for crop, own in CROPS.items() if name in own.model_fields]
        if takers and chosen.isdisjoint(takers):
            idle[name] = f"it is for the crop {', '.join(takers)}, and not for {ours}"
    return idle


def check_crops(options: LoaderOptions, training: bool) -> None:
    for view in options.views or [View()]:
        own = view.stated()
        [output] = outputs_of(options.model_copy(update={"views": [view]}), (1, 1), training)[:1]
        if not training and output.crop in RANDOM:
            raise InputError(f"crop={output.crop!r} is random, so it is for training only.")
        for name in own.keys() - {"count", "size", "crop", *CROPS[output.crop].model_fields}:
            raise InputError(f"A view's {name} cannot be followed by its crop {output.crop}.")
    for name, reason in idle_options(options, training).items():
        raise InputError(f"{name}={getattr(options, name)!r} cannot be followed: {reason}.")
