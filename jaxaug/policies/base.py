"""What the published policies share: a table of layers, and the options that restyle it."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import numpy as np

from jaxaug.core.node import check_option
from jaxaug.core.rng import pick
from jaxaug.core.switch import Switch, check_weights
from jaxaug.core.transform import Transform
from jaxaug.errors import InputError, InputTypeError, check_choice
from jaxaug.ops.checks import Scalar
from jaxaug.ops.pixels import Levels
from jaxaug.ops.warp import Fill, MatrixWarp, check_fill
from jaxaug.policies.tables import Table


@dataclasses.dataclass(frozen=True, kw_only=True)
class TablePolicy(Switch):
    """A policy over a table of layers. An argument left at None has the published value."""

    layers: Sequence[Transform | str] | None = None
    weights: Sequence[Scalar] | None = None
    interpolation: str | None = None
    fill: Fill | None = None
    _soft_edge: ClassVar[bool] = False

    def _adopt(
        self, table: Table, interpolation: str, fill: Fill, extras: Table | None = None
    ) -> None:
        """Resolves the arguments, given the published values. `extras` can only be asked for."""
        wanted = list(table) if self.layers is None else self.layers
        layers = look_up_layers(self.name, wanted, table | (extras or {}))
        published = fill if isinstance(fill, str) else Levels(map(float, np.ravel(fill)))
        fill = published if self.fill is None else check_fill("fill", self.fill)
        interpolation = interpolation if self.interpolation is None else self.interpolation
        self._store(
            layers=self.layers and tuple(self.layers),
            weights=check_weights(self.weights, len(layers)),
            fill=None if self.fill is None else fill,
            _options=layers,
            _warp=MatrixWarp(interpolation, fill, self._soft_edge),
        )

    def _pick(self, uniform: jax.Array) -> jax.Array:
        return pick(uniform, len(self._options), self.weights)


def look_up_layers(owner: str, layers: Any, table: dict[str, Any]) -> tuple[Transform, ...]:
    """Checks a list of transforms and names, and replaces the names from `table`."""
    if isinstance(layers, str) or not isinstance(layers, Sequence):
        raise InputTypeError(f"{owner}'s layers must be a list, got {layers!r}.")
    if not layers:
        raise InputError(f"{owner} needs at least one layer.")
    return tuple(
        table[check_choice("layer", x, table)] if isinstance(x, str) else check_option(owner, x)
        for x in layers
    )
