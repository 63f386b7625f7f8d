"""What the published policies share: a table of layers, and the options that restyle it."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp

from jaxaug.errors import InputError, InputTypeError, check_choice
from jaxaug.ops.checks import Scalar
from jaxaug.ops.erase import Erase
from jaxaug.ops.op import Op
from jaxaug.ops.pixels import Pixels
from jaxaug.ops.warp import Fill, Warp, check_fill
from jaxaug.policies.tables import Table
from jaxaug.transforms.base import Transform, check_option
from jaxaug.transforms.layer import SLOTS, Dice, KernelLayer, Rule
from jaxaug.transforms.switch import Switch, check_weights, pick


@dataclasses.dataclass(frozen=True, kw_only=True)
class TablePolicy(Switch):
    """A policy over a table of layers. An option left at None has the published value.

    Attributes:
        layers: names from the policy's table, or transforms of your own.
        weights: how likely each of the layers is.
        interpolation: "nearest", "bilinear", "bicubic", or "random" for either of the last two.
        fill: what a warp uncovers: a level, one for each channel, or "reflect".
    """

    layers: Sequence[Transform | str] | None = None
    weights: Sequence[Scalar] | None = None
    interpolation: str | None = None
    fill: Fill | None = None
    _options: tuple[Transform, ...] = dataclasses.field(init=False, repr=False, compare=False)
    _soft_edge: ClassVar[bool] = False

    def _adopt(
        self, table: Table, interpolation: str, fill: Fill, extras: Table | None = None
    ) -> None:
        """Resolves the options, given the published values. `extras` can only be asked for."""
        wanted = list(table) if self.layers is None else self.layers
        layers = look_up_layers(self.name, wanted, table | (extras or {}))
        fill = check_fill(fill if self.fill is None else self.fill)
        warp = Warp(
            interpolation if self.interpolation is None else self.interpolation,
            fill,
            self._soft_edge,
        )
        self._store(
            layers=self.layers and tuple(self.layers),
            weights=check_weights(self.weights, len(layers)),
            fill=None if self.fill is None else fill,
            _options=tuple(_restyled(layer, warp) for layer in layers),
        )

    @property
    def options(self) -> tuple[Transform, ...]:
        return self._options

    def _pick(self, uniform: jax.Array) -> jax.Array:
        return pick(uniform, len(self.options), self.weights)


def look_up_layers(owner: str, layers: Any, table: dict[str, Any]) -> tuple[Transform, ...]:
    """Checks a list of transforms and names, and replaces the names from `table`."""
    if isinstance(layers, str) or not isinstance(layers, Sequence):
        raise InputTypeError(f"{owner}'s layers must be a list, got {layers!r}.")
    if not layers:
        raise InputError(f"{owner} needs at least one layer.")
    for layer in layers:
        if isinstance(layer, str):
            check_choice("layer", layer, table)
    return tuple(table[x] if isinstance(x, str) else check_option(owner, x) for x in layers)


def _restyled(layer: Transform, warp: Warp) -> Transform:
    """`layer` with the policy's interpolation and fill."""
    if not isinstance(layer, KernelLayer):
        return layer
    op, rule = layer.op, layer.rule
    if isinstance(op.kernel, Erase) and not isinstance(warp.fill, str):
        op = dataclasses.replace(op, kernel=Erase(warp.fill))
    elif isinstance(op.kernel, Warp) and warp.interpolation == "random":
        op, rule = Op(warp, _PassingCoin(op), (*op.units, "bicubic")), _TossingCoin(rule)
    elif isinstance(op.kernel, Warp):
        op = dataclasses.replace(op, kernel=warp)
    return KernelLayer(layer.title, op, rule)


@dataclasses.dataclass(frozen=True)
class _TossingCoin:
    """A rule, then a coin for bicubic, from the slot that no layer uses."""

    rule: Rule

    def __call__(self, dice: Dice) -> Sequence[Scalar]:
        return *self.rule(dice), (dice.noise[SLOTS - 1] < 0.5).astype(jnp.float32)


@dataclasses.dataclass(frozen=True)
class _PassingCoin:
    """A warp's plan, which hands that coin on to the kernel."""

    op: Op

    def __call__(self, image: Pixels, *strength: jax.Array) -> Sequence[Scalar]:
        return *self.op.plan(image, *strength[:-1]), strength[-1]
