"""dm_pix functions as layers."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import jax
import jmp

from jaxaug.errors import InputError, InputTypeError
from jaxaug.transforms.from_function import Layer

_IN_PLACE = ("brightness", "contrast", "gamma", "hue", "saturation", "gaussian_blur", "solarize")


def from_pix(function: Callable[..., jax.Array], *args: Any, **kwargs: Any) -> Layer:
    """Makes a layer of a dm_pix function, given its arguments after the key and the image.

    The function gets float32 in 0..1, whatever the batch's range and dtype, and its result is
    clipped. One that changes the size, such as `random_crop`, must stand directly in a `Chain`.

    Args:
        function: takes an image, or a key and an image, first.
        *args: the function's further arguments, in dm_pix's own units.
        **kwargs: the function's keyword arguments, in dm_pix's own units.

    Example:
        >>> import dm_pix
        >>> key, image = jax.random.key(0), jaxaug.sample_photos(32)[0]
        >>> jaxaug.from_pix(dm_pix.random_crop, (8, 8, 3))(key, image).shape
        (8, 8, 3)
    """
    parameters = list(inspect.signature(function).parameters) if callable(function) else []
    takes_key = parameters[:1] == ["key"]
    if len(parameters) <= takes_key:
        raise InputTypeError(f"from_pix takes a function of an image, got {function!r}.")
    call = _Call(function, takes_key, _hashable(args), _hashable(sorted(kwargs.items())))
    try:
        inspect.signature(function).bind(*[None] * (1 + takes_key), *args, **kwargs)
    except TypeError as error:
        valid = ", ".join(parameters[1 + takes_key :])
        raise InputError(f"from_pix({call.__name__}): {error}. Valid: {valid}.") from None
    known = getattr(function, "__module__", "").startswith("dm_pix")
    return _PixLayer(call, moves_pixels=not (known and call.__name__.endswith(_IN_PLACE)))


@dataclasses.dataclass(frozen=True)
class _PixLayer(Layer):
    def _fits(self, returned: tuple[int, ...], given: tuple[int, ...]) -> bool:
        return len(returned) == 3 and returned[2] == given[2]


@dataclasses.dataclass(frozen=True)
class _Call:
    function: Callable[..., jax.Array]
    takes_key: bool
    args: tuple[Any, ...]
    kwargs: tuple[tuple[str, Any], ...]

    @property
    def __name__(self) -> str:
        return getattr(self.function, "__name__", "from_pix")

    def __call__(self, image: jax.Array, key: jax.Array, policy: jmp.Policy) -> jax.Array:
        first = (key, image / 255) if self.takes_key else (image / 255,)
        return 255 * self.function(*first, *self.args, **dict(self.kwargs))


def _hashable(value: Any) -> Any:
    """Lists as tuples, so that the layer can key a jit."""
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else value
