"""RandAugment (Cubuk et al. 2020), as each of several libraries defines it."""

import dataclasses
from collections.abc import Sequence

import jax

from jaxaug.errors import check_choice, check_count
from jaxaug.ops.checks import Scalar, check_scalar
from jaxaug.ops.warp import Fill, Warp, check_fill
from jaxaug.policies import tables
from jaxaug.policies.random_layers import look_up_layers
from jaxaug.transforms.base import Transform
from jaxaug.transforms.layer import KernelLayer
from jaxaug.transforms.switch import Choice, Switch, pick


@dataclasses.dataclass(frozen=True)
class RandAugment(Switch):
    """Gives each image `num_ops` random layers at one magnitude. None means the preset's value."""

    num_ops: int | None = None
    magnitude: Scalar | None = None
    _: dataclasses.KW_ONLY
    preset: str = "torchvision"
    interpolation: str | None = None
    fill: Fill | None = None
    layers: Sequence[Transform | str] | None = None

    def __post_init__(self) -> None:
        check_choice("preset", self.preset, ["torchvision"])
        table = tables.TORCHVISION
        self._store(
            num_ops=2 if self.num_ops is None else self.num_ops,
            magnitude=check_scalar(
                "magnitude", 9 if self.magnitude is None else self.magnitude, 0, 30
            ),
            fill=check_fill(self.fill or 0),
            layers=look_up_layers(self.name, self.layers or list(table), table),
        )
        check_count("num_ops", self.num_ops)

    @property
    def options(self) -> tuple[Transform, ...]:
        warp = Warp(self.interpolation or "nearest", self.fill)
        return tuple(
            layer.with_op(dataclasses.replace(layer.op, kernel=warp))
            if isinstance(layer, KernelLayer) and isinstance(layer.op.kernel, Warp)
            else layer
            for layer in self.layers
        )

    @property
    def rounds(self) -> int:
        return self.num_ops

    def choose(self, noise: jax.Array) -> Choice:
        return Choice(pick(noise[0], len(self.layers)), True, self.magnitude / 30, 0.0)
