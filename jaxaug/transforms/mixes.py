"""MixUp (Zhang et al. 2018) and CutMix (Yun et al. 2019), as timm does them.

Each of a device's images is mixed with its partner in the reversed order.
"""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp

from jaxaug._util import limits
from jaxaug.core.context import Context
from jaxaug.core.mixing import BatchTransform
from jaxaug.core.node import Step, Trait
from jaxaug.core.rng import Rng
from jaxaug.core.targets import Fields
from jaxaug.core.transform import Named, checked
from jaxaug.errors import InputError, check_choice, check_count
from jaxaug.ops.checks import Scalar, check_scalar
from jaxaug.ops.erase import box_mask
from jaxaug.ops.moves import Size
from jaxaug.ops.rescaling import times
from jaxaug.transforms.dirichlet import beta, check_alpha, is_one


def smooth_labels(weights: jax.Array, share: Scalar) -> jax.Array:
    """Spreads a share of (..., classes) weights evenly over the classes."""
    return (1 - share) * weights + share / weights.shape[-1]


def blend_two(share: jax.Array, image: jax.Array, partner: jax.Array) -> jax.Array:
    """`share` is the partner's: one number, or one for each pixel."""
    own, other = image.astype(jnp.float32), partner.astype(jnp.float32)
    share = jnp.broadcast_to(share, image.shape[:2])[..., None]
    blend = jnp.where(share == 1, other, own + share * (other - own))
    return (blend + 0.5 if image.dtype == jnp.uint8 else blend).astype(image.dtype)


def _cells(params: Named, size: Size) -> Size:
    """The image's size in steps of the grid, on which a box's edges lie."""
    grid = params.get("_grid", 1)
    return size[0] // grid, size[1] // grid


def _box(params: Named, cells: Size) -> jax.Array:
    """CutMix's (top, left, bottom, right), clipped to the image."""
    sides = jnp.array(cells, jnp.float32)
    half = jnp.floor(sides * jnp.sqrt(1 - params["lam"])) // 2
    centre = jnp.floor(params["centre"] * sides)
    return jnp.concatenate([jnp.maximum(centre - half, 0), jnp.minimum(centre + half, sides)])


def _inside(params: Named, cells: Size, values: jax.Array) -> jax.Array:
    """Which pixels of an image or a map lie in the box."""
    size = values.shape[0], values.shape[1]
    return box_mask(size, times(_box(params, cells), size[0] // cells[0]))


def _pasted(cells: Size, params: Named, values: jax.Array, partner: jax.Array) -> jax.Array:
    """CutMix of a mask or a dense map."""
    inside = _inside(params, cells, values)
    return jnp.where(jax.lax.expand_dims(inside, range(2, values.ndim)), partner, values)


def _kept(params: Named, cells: Size) -> jax.Array:
    """The share that the image really keeps."""
    top, left, bottom, right = _box(params, cells)
    outside = 1 - (bottom - top) * (right - left) / (cells[0] * cells[1])
    return jnp.where(params["cutmix"], outside, params["lam"])


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Mix(BatchTransform):
    num_classes: int | None = None
    p: Scalar = checked(1.0, check_scalar, 0, 1)
    per_image: bool = False
    label_smoothing: Scalar = checked(0.0, check_scalar, 0, 1)
    labels: str = "soft"
    _labels = "needed"
    _at_any_scale = True

    def _recipe(self) -> tuple[Scalar, Scalar, Scalar]:
        """MixUp's alpha, CutMix's alpha, and the probability of CutMix."""
        raise NotImplementedError

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.num_classes is not None:
            check_count("num_classes", self.num_classes, 1, limits.CLASSES)
        check_choice("form of labels", self.labels, ("soft", "pair"))
        smooths = not isinstance(self.label_smoothing, float) or self.label_smoothing > 0
        if self.labels == "pair" and smooths:
            raise InputError(
                "label_smoothing needs labels='soft'; with 'pair', smooth in the loss."
            )

    def sample(self, rng: Rng) -> Named:
        """`lam` is the share that the image keeps before a box is clipped: 1 if it is not mixed."""
        mixup_alpha, cutmix_alpha, cutmix_p = self._recipe()
        cutmix, mixed = rng.uniform() < cutmix_p, rng.uniform() < self.p
        centre = rng.uniform(shape=2)
        plain = is_one(mixup_alpha) and is_one(cutmix_alpha)
        lam = beta(rng, 1.0 if plain else jnp.where(cutmix, cutmix_alpha, mixup_alpha))
        return {"lam": jnp.where(mixed, lam, 1), "cutmix": cutmix, "centre": centre}

    def _for_batch(self, params: Any) -> Any:
        if self.per_image:
            return params
        return jax.tree.map(lambda x: jnp.broadcast_to(x[:1], x.shape), params)

    def mix(self, params: Named, batch: Fields, context: Context) -> Fields:
        if "lam" in batch:
            raise InputError("A mix with labels='pair' must be the last mix of its chain.")
        images = batch["image"]
        cells = _cells(params, (images.shape[1], images.shape[2]))

        def one(params: Named, image: jax.Array, partner: jax.Array) -> tuple[jax.Array, jax.Array]:
            inside = _inside(params, cells, image)
            share = jnp.where(params["cutmix"], inside, 1 - params["lam"])
            return blend_two(share, image, partner), _kept(params, cells)

        images, lam = jax.vmap(one)(params, images, images[::-1])
        mixed, paste = {"image": images}, jax.vmap(functools.partial(_pasted, cells))
        for name in batch.keys() & context.targets.maps.keys():
            mixed[name] = paste(params, batch[name], batch[name][::-1])
        if (labels := batch.get("label")) is None:
            return mixed
        if self.labels == "pair":
            return mixed | {"partner_label": labels[::-1], "lam": lam}
        soft = smooth_labels(self._weights(labels), self.label_smoothing)
        return mixed | {"label": lam[:, None] * soft + (1 - lam[:, None]) * soft[::-1]}

    def _describe(self, params: Named, size: Size) -> list[Step]:
        kept = float(_kept(params, _cells(params, size)))
        return [Step("CutMix" if params["cutmix"] else "MixUp", {"lam": kept})] if kept < 1 else []

    def _weights(self, labels: jax.Array) -> jax.Array:
        if labels.ndim == 1:
            if self.num_classes is None:
                raise InputError(
                    f"{self.name} needs num_classes to make soft labels of class numbers. "
                    "Or pass labels='pair'."
                )
            weights = jax.nn.one_hot(labels.astype(jnp.int32), self.num_classes, dtype=jnp.float32)
            # A label outside the classes would be all zeros, and lower the loss unnoticed.
            return jnp.where(weights.any(axis=1, keepdims=True), weights, jnp.nan)
        if self.num_classes not in (None, labels.shape[1]):
            raise InputError(f"num_classes is {self.num_classes}, but labels are {labels.shape}.")
        return labels.astype(jnp.float32)


@dataclasses.dataclass(frozen=True)
class MixUp(_Mix):
    """Blends two images of a device, and their labels.

    Args:
        alpha: above 0. The image's own share is Beta(alpha, alpha).
        num_classes: needed to make soft labels of class numbers. A label outside them is refused
            or, inside jit, gives NaN.
        p: the probability, 0 to 1, of mixing at all.
        per_image: samples for each image, not once for the device's batch.
        label_smoothing: the share of each label, 0 to 1, that is spread over all classes.
            Leave it at 0 if the loss smooths.
        labels: "soft" makes "label" (B, classes) float32 weights. "pair" leaves it as it is, and
            adds "partner_label" and "lam", the weight of the image's own label.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> batch = {"image": images, "label": np.arange(4)}
        >>> jaxaug.augment_batch(key, batch, jaxaug.MixUp(num_classes=10))["label"].shape
        (4, 10)
    """

    alpha: Scalar = checked(1.0, check_alpha)

    def _recipe(self) -> tuple[Scalar, Scalar, Scalar]:
        return self.alpha, self.alpha, 0.0


@dataclasses.dataclass(frozen=True)
class CutMix(_Mix):
    """Pastes in a box of another image of the device. Labels mix by the box's true area.

    Masks and dense maps get the same box, and with them a batch needs no "label".

    Args:
        alpha: above 0. The box's share of the image, before it is clipped, is Beta(alpha, alpha).
        num_classes: needed to make soft labels of class numbers. A label outside them is refused
            or, inside jit, gives NaN.
        p: the probability, 0 to 1, of mixing at all.
        per_image: samples for each image, not once for the device's batch.
        label_smoothing: the share of each label, 0 to 1, that is spread over all classes.
            Leave it at 0 if the loss smooths.
        labels: "soft" makes "label" (B, classes) float32 weights. "pair" leaves it as it is, and
            adds "partner_label" and "lam", the weight of the image's own label.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> batch = {"image": images, "label": np.arange(4)}
        >>> jaxaug.augment_batch(key, batch, jaxaug.CutMix(labels="pair"))["partner_label"].tolist()
        [3, 2, 1, 0]
    """

    alpha: Scalar = checked(1.0, check_alpha)
    _traits = Trait.MIXES | Trait.MOVES_PIXELS | Trait.CUTS_ON_GRID

    def _recipe(self) -> tuple[Scalar, Scalar, Scalar]:
        return self.alpha, self.alpha, 1.0

    def _carries(self, target: str) -> bool:
        return target in ("mask", "dense")


@dataclasses.dataclass(frozen=True)
class MixUpCutMix(_Mix):
    """Either `MixUp` or `CutMix`, as timm's Mixup class does.

    Args:
        mixup_alpha: `MixUp`'s alpha, above 0.
        cutmix_alpha: `CutMix`'s alpha, above 0.
        cutmix_p: the probability, 0 to 1, that a mix is CutMix.
        num_classes: needed to make soft labels of class numbers. A label outside them is refused
            or, inside jit, gives NaN.
        p: the probability, 0 to 1, of mixing at all.
        per_image: samples for each image, not once for the device's batch.
        label_smoothing: the share of each label, 0 to 1, that is spread over all classes.
            Leave it at 0 if the loss smooths.
        labels: "soft" makes "label" (B, classes) float32 weights. "pair" leaves it as it is, and
            adds "partner_label" and "lam", the weight of the image's own label.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> jaxaug.explain(key, images, jaxaug.MixUpCutMix(cutmix_p=0))[0].steps[0].name
        'MixUp'
    """

    mixup_alpha: Scalar = checked(0.8, check_alpha)
    cutmix_alpha: Scalar = checked(1.0, check_alpha)
    cutmix_p: Scalar = checked(0.5, check_scalar, 0, 1)
    _traits = Trait.MIXES | Trait.MOVES_PIXELS | Trait.CUTS_ON_GRID

    def _recipe(self) -> tuple[Scalar, Scalar, Scalar]:
        return self.mixup_alpha, self.cutmix_alpha, self.cutmix_p
