"""The crop windows and the filter that the host and the device share. It imports neither.

`xp` is `jax.numpy` on the device, and `numpy` on the host, where Numba compiles these.
"""

from typing import Any


def window_sides(size: tuple[int, int], area: Any, aspect: Any, xp: Any) -> tuple[Any, Any]:
    """(height, width) in whole pixels, for a share of the image and a width over height."""
    pixels = size[0] * size[1] * area
    return xp.round(xp.sqrt(pixels / aspect)), xp.round(xp.sqrt(pixels * aspect))


def fits(size: tuple[int, int], height: Any, width: Any) -> Any:
    return (height > 0) & (height <= size[0]) & (width > 0) & (width <= size[1])


def up_to(highest: Any, uniform: Any, xp: Any) -> Any:
    """A whole number from 0 to `highest`, for a uniform in [0, 1)."""
    return xp.minimum(xp.floor(uniform * (highest + 1)), highest)


def central_window(size: tuple[int, int], aspects: Any, xp: Any) -> tuple[Any, ...]:
    """(top, left, height, width) of the largest centre within the (lowest, highest) aspect."""
    height = xp.maximum(xp.minimum(xp.round(size[1] / aspects[0]), size[0]), 1)
    width = xp.maximum(xp.minimum(xp.round(size[0] * aspects[1]), size[1]), 1)
    return (size[0] - height) // 2, (size[1] - width) // 2, height, width


def letterbox(size: tuple[int, int], output: tuple[int, int]) -> tuple[int, int, int, int]:
    """(top, left, height, width) on the output of a whole image that keeps its aspect."""
    scale = min(output[0] / size[0], output[1] / size[1])
    height, width = max(1, round(size[0] * scale)), max(1, round(size[1] * scale))
    return (output[0] - height) // 2, (output[1] - width) // 2, height, width


def cubic_weights(distance: Any) -> tuple[Any, Any]:
    """The two pieces of Pillow's bicubic resizing filter: for distances below 1, and up to 2."""
    near = (1.5 * distance - 2.5) * distance**2 + 1
    return near, ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
