"""What the rules for each library share: the state of one conversion, and how to write a call."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from jaxaug.core.transform import Transform
from jaxaug.errors import InputError
from jaxaug.ops.pixels import BLACK
from jaxaug.transforms.compose import Chain, Identity, RandomApply
from jaxaug.transforms.normalize import ByteToFloat, Normalize

Steps = list[Transform]


def require(holds: Any, what: str) -> None:
    """`what` says which part of a step jaxaug does not have."""
    if not holds:
        raise InputError(what)


def require_defaults(step: Any, **usual: Any) -> None:
    """Refuses the options of `step` that differ from the only values that jaxaug has."""
    others = {name: x for name, value in usual.items() if (x := getattr(step, name)) != value}
    require(not others, ", ".join(f"{name}={value!r}" for name, value in others.items()))


@dataclasses.dataclass
class Port:
    """One conversion, which goes through the steps in their order."""

    white: float | None = None
    """The value of white at this step, once a step has settled it."""
    on_pillow: bool = False
    """Whether a later `ToTensor` or `PILToTensor` shows that this step gets Pillow images."""
    targets: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Keywords for `Targets`."""
    refused: list[str] = dataclasses.field(default_factory=list)

    def attempt(self, step: Any, rule: Callable[[], Any]) -> Steps:
        """What `rule` gives: a transform, a list, or None. If it fails, `step` is refused."""
        name = getattr(step, "__name__", type(step).__name__)
        try:
            result = rule()
            return result if isinstance(result, list) else [result] * (result is not None)
        except InputError as error:
            reason = str(error).rstrip(".")
        except AttributeError as error:
            reason = f"this version of it has no {error.name}"
        self.refused.append(f"{name} ({reason})" if reason else name)
        return []

    def shares(self, *values: Any) -> list[Any]:
        """Pixel values as shares of white. Without a cast before them, their size tells it."""
        white = self.white or (255 if max(map(np.max, values)) > 1 else 1)
        return [(np.asarray(x, float) / white).tolist() for x in values]

    def to_unit_range(self) -> Transform | None:
        converted, self.white = self.white == 1, 1
        return None if converted else ByteToFloat()


def call(kind: Any, *args: Any, **kwargs: Any) -> Any:
    """`kind(*args, **kwargs)` as a person would write it: in plain numbers, with no default."""
    args, kwargs = _plain(args), {keyword: _plain(value) for keyword, value in kwargs.items()}
    if kwargs.get("fill") == 0 and getattr(kind, "fill", None) == BLACK:
        del kwargs["fill"]
    made = kind(*args, **kwargs)
    for keyword in list(kwargs):
        fewer = {name: value for name, value in kwargs.items() if name != keyword}
        with contextlib.suppress(InputError, TypeError):
            if (shorter := kind(*args, **fewer)) == made:
                made, kwargs = shorter, fewer
    return made


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if isinstance(value, Real) and not isinstance(value, Integral):
        rounded = round(float(value), 6)  # 1 - 0.4 is 0.6, and 4 / 3 stays as it is
        return rounded if abs(rounded - float(value)) < 1e-12 else value
    return value


def in_order(steps: Iterable[Transform]) -> Steps:
    """Without a cast that `Normalize` makes needless."""
    result: Steps = []
    for step in steps:
        if isinstance(step, Normalize) and result and isinstance(result[-1], ByteToFloat):
            result.pop()
        result.append(step)
    return result


def as_one(steps: Sequence[Transform]) -> Transform:
    return Identity() if not steps else steps[0] if len(steps) == 1 else Chain(*steps)


def sometimes(steps: Sequence[Transform], p: float) -> Steps:
    if p == 1 or not steps:
        return list(steps)
    return [RandomApply(steps[0], p=p) if len(steps) == 1 else Chain(*steps, p=p)]


def unless_equal(weights: Iterable[float] | None) -> list[float] | None:
    """The `weights` of a `OneOf`, which a person would leave out if they are all the same."""
    listed = [] if weights is None else list(weights)
    return listed if len(set(listed)) > 1 else None


def whole_number(fill: Any) -> int:
    """A mask's fill, which may be written as a float, or once for each channel."""
    values = set(np.ravel(fill).tolist())
    require(len(values) == 1 and float(min(values)).is_integer(), f"a mask's fill of {fill}")
    return int(min(values))
