"""The views of self-supervised and semi-supervised learning, as each paper's code makes them.

A recipe crops on the device only if it is given "image". Its `loader_options` make the loader cut
the views from the original photo instead, which is what the papers do.
"""

import dataclasses
from typing import Any

from jaxaug._util import limits
from jaxaug.core.kernel_layer import KernelLayer
from jaxaug.core.transform import Transform, checked
from jaxaug.errors import check_count
from jaxaug.ops.checks import Scalar, check_range, check_scalar
from jaxaug.ops.filters import GAUSSIAN_BLUR, MAX_BLUR_RADIUS
from jaxaug.ops.jitter import Jitter
from jaxaug.policies.rand_augment import RandAugment
from jaxaug.transforms.channels import RandomGrayscale
from jaxaug.transforms.color import ColorJitter, Solarize
from jaxaug.transforms.compose import Chain
from jaxaug.transforms.crops import RandomCrop
from jaxaug.transforms.filters import GaussianBlur
from jaxaug.transforms.geometry import HorizontalFlip
from jaxaug.transforms.policy_ops import Cutout, SingleLayer
from jaxaug.transforms.resizes import RandomResizedCrop
from jaxaug.transforms.views import Groups, ViewMaker


@dataclasses.dataclass(frozen=True, kw_only=True)
class TensorFlowJitter(ColorJitter):
    """With the contrast and saturation of `tf.image`."""

    adds_brightness: bool = False

    @property
    def name(self) -> str:
        return "ColorJitter"

    @property
    def _in_any_order(self) -> Jitter:
        return Jitter(tensorflow=True, adds_brightness=self.adds_brightness)


@dataclasses.dataclass(frozen=True)
class PillowBlur(SingleLayer):
    p: Scalar

    def _layer(self) -> KernelLayer:
        return self._of(GAUSSIAN_BLUR, (0.1, MAX_BLUR_RADIUS))


def _view(cropped: bool, size: int, area: Any, *steps: Transform) -> Transform:
    crop = [] if cropped else [RandomResizedCrop(size, area=area, interpolation="bicubic")]
    return Chain(*crop, HorizontalFlip(), *steps)


def _blur(size: int, p: float) -> Transform:
    """SimCLR's: its window is a tenth of the image."""
    return GaussianBlur(sigma=(0.1, 2.0), size=size // 20 * 2 + 1, black_edge=True, p=p)


@dataclasses.dataclass(frozen=True)
class SimCLR(ViewMaker):
    """Two views (Chen et al. 2020), each with a crop, a flip, colour jitter, grey and a blur.

    Args:
        size: the side of each view, in pixels.
        strength: the colour jitter's strength, 0 to 2.5. The paper has 0.5 for CIFAR-10.
        blur: False leaves out the blur, as the paper does for CIFAR-10.

    Example:
        >>> recipe = jaxaug.SimCLR(32)
        >>> options = {"batch_size": 4, "training": True, **recipe.loader_options}
        >>> batch = next(iter(jaxaug.data.load("imagenet/train", **options)))
        >>> len(jaxaug.augment_batch(jax.random.key(0), batch, recipe)["views"])
        2
    """

    size: int = checked(224, check_count, 1, limits.SIDE)
    _: dataclasses.KW_ONLY
    strength: Scalar = checked(1.0, check_scalar, 0, 2.5)
    blur: bool = True

    @property
    def loader_options(self) -> dict[str, Any]:
        """What to give `jaxaug.data.load`."""
        box = {"crop": "distorted_box", "max_attempts": 100, "fallback": "whole"}
        resize = {"interpolation": "bicubic", "antialias": False}
        return {"size": self.size, "views": [{"count": 2}], **box, **resize}

    def _groups(self, cropped: bool) -> Groups:
        most = 0.8 * self.strength
        jitter = TensorFlowJitter(most, most, most, most / 4, random_order=True, p=0.8)
        steps = [jitter, RandomGrayscale(0.2), *[_blur(self.size, 0.5)] * self.blur]
        return [(_view(cropped, self.size, (0.1, 1), *steps), 2)]


@dataclasses.dataclass(frozen=True)
class BYOL(ViewMaker):
    """Two views (Grill et al. 2020). The first is always blurred, and the second may be solarized.

    Args:
        size: the side of each view, in pixels.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(64)
        >>> jaxaug.explain(key, images, jaxaug.BYOL(32))[0].views[0].steps[-1].name
        'GaussianBlur'
    """

    size: int = checked(224, check_count, 1, limits.SIDE)

    @property
    def loader_options(self) -> dict[str, Any]:
        """What to give `jaxaug.data.load`."""
        resize = {"crop": "random_clamped", "interpolation": "bicubic", "antialias": False}
        return {"size": self.size, "views": [{"count": 2}], **resize}

    def _groups(self, cropped: bool) -> Groups:
        jitter = TensorFlowJitter(
            0.4, 0.4, 0.2, 0.1, random_order=True, adds_brightness=True, p=0.8
        )
        ends = [_blur(self.size, 1.0)], [_blur(self.size, 0.1), Solarize(127.5, p=0.2)]
        steps = ([jitter, RandomGrayscale(0.2), *end] for end in ends)
        return [(_view(cropped, self.size, (0.08, 1), *each), 1) for each in steps]


@dataclasses.dataclass(frozen=True)
class DINO(ViewMaker):
    """Multi-crop (Caron et al. 2021): two large views, and then several small ones.

    Args:
        size: the side of the large views, in pixels.
        local_size: the side of the small views, in pixels.
        local_crops: how many small views there are.
        global_area: (lowest, highest) of a large view's share of the photo.
        local_area: (lowest, highest) of a small view's share of the photo.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(64)
        >>> records = jaxaug.explain(key, images, jaxaug.DINO(32, 16))
        >>> len(records[0].views)
        10
    """

    size: int = checked(224, check_count, 1, limits.SIDE)
    local_size: int = checked(96, check_count, 1, limits.SIDE)
    local_crops: int = checked(8, check_count, 0, limits.VIEWS - 2)
    _: dataclasses.KW_ONLY
    global_area: Any = checked((0.4, 1.0), check_range, 1e-6, 1)
    local_area: Any = checked((0.05, 0.4), check_range, 1e-6, 1)

    @property
    def loader_options(self) -> dict[str, Any]:
        """What to give `jaxaug.data.load`."""
        small = {"count": self.local_crops, "size": self.local_size, "area": self.local_area}
        views = [{"count": 2, "area": self.global_area}, *[small] * (self.local_crops > 0)]
        return {"size": self.size, "views": views, "interpolation": "bicubic"}

    def _groups(self, cropped: bool) -> Groups:
        color = ColorJitter(0.4, 0.4, 0.2, 0.1, random_order=True, p=0.8), RandomGrayscale(0.2)
        large = cropped, self.size, self.global_area, *color
        small = _view(cropped, self.local_size, self.local_area, *color, PillowBlur(0.5))
        return [
            (_view(*large, PillowBlur(1.0)), 1),
            (_view(*large, PillowBlur(0.1), Solarize(p=0.2)), 1),
            *[(small, self.local_crops)] * (self.local_crops > 0),
        ]


@dataclasses.dataclass(frozen=True)
class FixMatch(ViewMaker):
    """A weak view and a strong one (Sohn et al. 2020), of an image that has their size already.

    Both get a flip and a shift. The strong one adds RandAugment's "fixmatch" preset and cutout.

    Args:
        size: the side of each view, in pixels. The shift is up to an eighth of it, and the cutout
            half of it.
        flip: False leaves out the flip, as the paper does for SVHN's digits.

    Example:
        >>> key, images = jax.random.key(0), jaxaug.sample_photos(32)
        >>> jaxaug.explain(key, images, jaxaug.FixMatch())[0].views[1].steps[-1].name
        'Cutout'
    """

    size: int = checked(32, check_count, 2, limits.SIDE)
    flip: bool = dataclasses.field(default=True, kw_only=True)

    @property
    def loader_options(self) -> dict[str, Any]:
        """What to give `jaxaug.data.load`: the central square, with no random crop."""
        return {"size": self.size, "crop": "resize_center", "crop_fraction": 1}

    def _groups(self, cropped: bool) -> Groups:
        shift = RandomCrop(self.size, padding=self.size // 8, fill="reflect_101")
        weak = Chain(*[HorizontalFlip()] * self.flip, shift)
        return [(weak, 1), (Chain(weak, RandAugment(preset="fixmatch"), Cutout(self.size // 2)), 1)]
