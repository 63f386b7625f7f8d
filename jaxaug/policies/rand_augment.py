"""RandAugment (Cubuk et al. 2020), as each of four libraries defines it."""

import dataclasses
import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxaug.errors import InputError, check_choice, check_count
from jaxaug.ops.checks import Scalar, check_scalar
from jaxaug.ops.warp import Fill
from jaxaug.policies import tables
from jaxaug.policies.base import TablePolicy
from jaxaug.policies.timm_string import parse_timm
from jaxaug.transforms.layer import normal
from jaxaug.transforms.switch import Choice, pick_distinct


class Preset(NamedTuple):
    table: tables.Table
    num_ops: int
    magnitude: float
    scale: float
    """The magnitude at which u is 1."""
    max_magnitude: float
    interpolation: str
    fill: Fill
    p: float = 1.0
    magnitude_stddev: float = 0.0


_IMAGENET_MEAN = (124, 116, 104)

PRESETS = {
    "torchvision": Preset(tables.TORCHVISION, 2, 9, 30, 30, "nearest", 0),
    "timm": Preset(tables.TIMM, 2, 10, 10, 10, "random", _IMAGENET_MEAN, p=0.5),
    "big_vision": Preset(tables.BIG_VISION, 2, 10, 10, 30, "nearest", 128),
    "keras_cv": Preset(tables.KERAS_CV, 3, 0.5, 1, 1, "bilinear", "reflect", 10 / 11, 0.15),
}


@dataclasses.dataclass(frozen=True)
class RandAugment(TablePolicy):
    """Gives each image `num_ops` random layers at one magnitude. None means the preset's value.

    One magnitude means very different strengths in different presets: see docs/policies.md.
    `layers`, `weights`, `interpolation` and `fill` are as in every policy.

    Attributes:
        p: the probability that a drawn layer is applied.
        magnitude_stddev: each round's magnitude is normal about `magnitude`. Infinity means
            uniform from 0 to `magnitude`.
        max_magnitude: timm only: lifts the limit of 10.
        increasing: timm only: False is timm without `inc1`.
        contrast_bug: big_vision only: Contrast pivots on H x W / 256, as it does there.
    """

    num_ops: int | None = None
    magnitude: Scalar | None = None
    _: dataclasses.KW_ONLY
    preset: str = "torchvision"
    p: Scalar | None = None
    magnitude_stddev: Scalar | None = None
    max_magnitude: float | None = None
    increasing: bool = True
    contrast_bug: bool = False

    @classmethod
    def from_timm(cls, spec: str, **options: Any) -> Self:
        """From timm's string, such as "rand-m9-mstd0.5-inc1". `options` override its fields."""
        return cls(**{"preset": "timm", **parse_timm(spec), **options})

    def __post_init__(self) -> None:
        check_choice("preset", self.preset, PRESETS)
        preset = PRESETS[self.preset]
        for option, usual, owner in (
            ("max_magnitude", None, "timm"),
            ("increasing", True, "timm"),
            ("contrast_bug", False, "big_vision"),
        ):
            if getattr(self, option) != usual and self.preset != owner:
                raise InputError(f"{option} is for the preset {owner!r}, not {self.preset!r}.")
        for option in ("num_ops", "magnitude", "p", "magnitude_stddev"):
            if getattr(self, option) is None:
                self._store(**{option: getattr(preset, option)})
        check_count("num_ops", self.num_ops)
        if self.max_magnitude is not None:
            self._store(max_magnitude=check_scalar("max_magnitude", self.max_magnitude, 0))
        what = f"With the preset {self.preset!r}, magnitude"
        self._store(
            magnitude=check_scalar(what, self.magnitude, 0, self._limit),
            p=check_scalar("p", self.p, 0, 1),
        )
        if not self._uniform:
            self._store(magnitude_stddev=check_scalar("magnitude_stddev", self.magnitude_stddev, 0))
        elif self.preset == "keras_cv":
            raise InputError("With the preset 'keras_cv', magnitude_stddev must be finite.")

        table = preset.table if self.increasing else tables.TIMM_PLAIN
        if self.contrast_bug:
            table = table | {"Contrast": tables.BIG_VISION_CONTRAST}
        extras = tables.TIMM_EXTRAS if self.preset == "timm" else None
        self._adopt(table, preset.interpolation, preset.fill, extras)
        possible = sum(not isinstance(w, float) or w > 0 for w in self.weights or ())
        if self._distinct and self.rounds > possible:
            raise InputError(
                f"timm draws weighted layers without replacement, so num_ops can be at most "
                f"{possible}; got {self.num_ops}."
            )

    @property
    def rounds(self) -> int:
        return self.num_ops or 0

    def choose(self, noise: jax.Array) -> Choice:
        scale = PRESETS[self.preset].scale
        magnitude, stddev, p = map(jnp.float32, (self.magnitude, self.magnitude_stddev, self.p))
        weights = self.weights or ()
        option = pick_distinct(noise[0], weights) if self._distinct else self._pick(noise[0])
        if self.preset == "keras_cv":  # its layers apply the deviation themselves, or ignore it
            return Choice(option, noise[1] < p, magnitude, stddev)
        if self._uniform:
            magnitude *= noise[2]
        elif not isinstance(self.magnitude_stddev, float) or self.magnitude_stddev:
            magnitude += stddev * normal(noise[2])
        return Choice(option, noise[1] < p, jnp.clip(magnitude, 0, self._limit) / scale, 0.0)

    @property
    def _limit(self) -> float:
        return self.max_magnitude or PRESETS[self.preset].max_magnitude

    @property
    def _uniform(self) -> bool:
        return isinstance(self.magnitude_stddev, float) and self.magnitude_stddev == math.inf

    @property
    def _distinct(self) -> bool:
        return self.preset == "timm" and self.weights is not None
