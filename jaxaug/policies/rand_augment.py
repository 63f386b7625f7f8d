"""RandAugment (Cubuk et al. 2020), as each of five libraries defines it."""

import dataclasses
import math
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp

from jaxaug._util import limits
from jaxaug._util.resizing import up_to
from jaxaug.core.rng import pick_distinct, to_normal
from jaxaug.core.switch import Choice
from jaxaug.errors import InputError, check_choice, check_count
from jaxaug.ops.checks import Range, Scalar, check_range, check_scalar
from jaxaug.ops.warp import Fill
from jaxaug.policies import tables
from jaxaug.policies.base import TablePolicy
from jaxaug.policies.timm_string import parse_timm


class Preset(NamedTuple):
    table: tables.Table
    num_ops: int
    magnitude: Range
    scale: float
    """The magnitude at which u is 1."""
    max_magnitude: float
    interpolation: str
    fill: Fill
    p: float = 1.0
    magnitude_stddev: float = 0.0
    whole: bool = False
    """Its magnitudes are whole numbers."""


_IMAGENET_MEAN = (124, 116, 104)

PRESETS = {
    "torchvision": Preset(tables.TORCHVISION, 2, 9, 30, 30, "nearest", 0, whole=True),
    "timm": Preset(tables.TIMM, 2, 10, 10, 10, "random", _IMAGENET_MEAN, p=0.5),
    "big_vision": Preset(tables.BIG_VISION, 2, 10, 10, 30, "nearest", 128),
    "keras_cv": Preset(tables.KERAS_CV, 3, 0.5, 1, 1, "bilinear", "reflect", 10 / 11, 0.15),
    "fixmatch": Preset(tables.FIXMATCH, 2, (1, 9), 10, 10, "nearest", 128, p=0.5, whole=True),
}


@dataclasses.dataclass(frozen=True)
class RandAugment(TablePolicy):
    """Gives each image `num_ops` random layers at one magnitude. None means the preset's value.

    One magnitude means very different amounts in different presets: see docs/policies.md.

    Args:
        num_ops: how many layers an image gets.
        magnitude: 0 to 30 for torchvision and big_vision, to 10 for timm and fixmatch, and to 1
            for keras_cv. With (lowest, highest) each layer gets its own, which for torchvision and
            fixmatch is a whole number.
        layers: names from the policy's table, or transforms of your own. By default the table.
        weights: how likely each of the layers is. By default they are equally likely.
        interpolation: "nearest", "bilinear", "bicubic", or "random" for either of the last two.
            By default the published one.
        fill: for areas a warp empties: a pixel value, one for each channel, or "reflect". By
            default the published one.
        preset: whose definition: "torchvision", "timm", "big_vision", "keras_cv" or "fixmatch".
        p: the probability, 0 to 1, that a chosen layer is applied.
        magnitude_stddev: each round's magnitude is normal about `magnitude`. Infinity means
            uniform from 0 to `magnitude`.
        max_magnitude: timm only: lifts the limit of 10.
        increasing: timm only: False is timm without `inc1`.
        contrast_bug: big_vision only: Contrast pivots on H x W / 256, as it does there.
        solarize_bug: big_vision only: Solarize's threshold wraps at 256, as it does there. So
            magnitude 10 inverts every pixel, and not none.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> print(jaxaug.explain(key, images, jaxaug.RandAugment(2, 30, layers=["Posterize"]))[0])
        Posterize(bits=4), Posterize(bits=4)
    """

    num_ops: int | None = None
    magnitude: Range | None = None
    _: dataclasses.KW_ONLY
    preset: str = "torchvision"
    p: Scalar | None = None
    magnitude_stddev: Scalar | None = None
    max_magnitude: float | None = None
    increasing: bool = True
    contrast_bug: bool = False
    solarize_bug: bool = False

    @classmethod
    def from_timm(cls, spec: str, **options: Any) -> Self:
        """Makes timm's RandAugment from its string.

        Args:
            spec: "rand", and any of the fields m, n, p, mstd, mmax, inc and t.
            **options: arguments of `RandAugment`, which override the fields.

        Example:
            >>> jaxaug.RandAugment.from_timm("rand-m9-mstd0.5-inc1").magnitude
            9.0
        """
        return cls(**{"preset": "timm", **parse_timm(spec), **options})

    def __post_init__(self) -> None:
        check_choice("preset", self.preset, PRESETS)
        preset = PRESETS[self.preset]
        for option, usual, owner in (
            ("max_magnitude", None, "timm"),
            ("increasing", True, "timm"),
            ("contrast_bug", False, "big_vision"),
            ("solarize_bug", False, "big_vision"),
        ):
            if getattr(self, option) != usual and self.preset != owner:
                raise InputError(f"{option} is for the preset {owner!r}, not {self.preset!r}.")
        for option in ("num_ops", "magnitude", "p", "magnitude_stddev"):
            if getattr(self, option) is None:
                self._store(**{option: getattr(preset, option)})
        self._store(_rounds=check_count("num_ops", self.num_ops, 0, limits.ROUNDS))
        if self.max_magnitude is not None:
            self._store(max_magnitude=check_scalar("max_magnitude", self.max_magnitude, 0))
        what = f"With the preset {self.preset!r}, magnitude"
        check = check_range if isinstance(self.magnitude, list | tuple) else check_scalar
        self._store(magnitude=check(what, self.magnitude, 0, self._limit))
        self._store(p=check_scalar("p", self.p, 0, 1))
        if not self._is_uniform:
            self._store(magnitude_stddev=check_scalar("magnitude_stddev", self.magnitude_stddev, 0))
        elif self.preset == "keras_cv":
            raise InputError("With the preset 'keras_cv', magnitude_stddev must be finite.")

        table = preset.table if self.increasing else tables.TIMM_PLAIN
        if self.contrast_bug:
            table = table | {"Contrast": tables.BIG_VISION_CONTRAST}
        if self.solarize_bug:
            table = table | {"Solarize": tables.BIG_VISION_SOLARIZE}
        extras = tables.TIMM_EXTRAS if self.preset == "timm" else None
        self._adopt(table, preset.interpolation, preset.fill, extras)
        possible = sum(not isinstance(w, float) or w > 0 for w in self.weights or ())
        if self._distinct and self._rounds > possible:
            raise InputError(
                f"timm draws weighted layers without replacement, so num_ops can be at most "
                f"{possible}; got {self.num_ops}."
            )

    def _choose(self, uniforms: jax.Array) -> Choice:
        scale = PRESETS[self.preset].scale
        magnitude = self._magnitudes(uniforms[3])
        stddev, p = map(jnp.float32, (self.magnitude_stddev, self.p))
        weights = self.weights or ()
        option = pick_distinct(uniforms[0], weights) if self._distinct else self._pick(uniforms[0])
        if self.preset == "keras_cv":  # its layers apply the deviation themselves, or ignore it
            return Choice(option, uniforms[1] < p, magnitude, stddev)
        if self._is_uniform:
            magnitude *= uniforms[2]
        elif not isinstance(self.magnitude_stddev, float) or self.magnitude_stddev:
            magnitude += stddev * to_normal(uniforms[2])
        return Choice(option, uniforms[1] < p, jnp.clip(magnitude, 0, self._limit) / scale, 0.0)

    def _magnitudes(self, uniforms: jax.Array) -> jax.Array:
        if not isinstance(self.magnitude, tuple):
            return jnp.float32(self.magnitude)
        lowest, highest = self.magnitude
        if PRESETS[self.preset].whole:
            return lowest + up_to(highest - lowest, uniforms, jnp)
        return lowest + (highest - lowest) * uniforms

    @property
    def _limit(self) -> float:
        return self.max_magnitude or PRESETS[self.preset].max_magnitude

    @property
    def _is_uniform(self) -> bool:
        return isinstance(self.magnitude_stddev, float) and self.magnitude_stddev == math.inf

    @property
    def _distinct(self) -> bool:
        return self.preset == "timm" and self.weights is not None
