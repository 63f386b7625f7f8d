"""Puts an image on its target in the output, resized if it must be."""

import numpy as np
from PIL import Image

from jaxaug.data.crops import Box
from jaxaug.data.native.convolve import convolve


def paste(
    pixels: np.ndarray,
    target: Box,
    out: np.ndarray,
    interpolation: str,
    fill: int,
    antialias: bool = True,
) -> None:
    """Resizes (H, W, 3) `pixels` onto `target` of `out`, and fills whatever that leaves bare.

    An `out` of one channel gets the luma.
    """
    if out.shape[2] == 1:
        paste(
            pixels,
            target,
            colour := np.empty((*out.shape[:2], 3), np.uint8),
            interpolation,
            fill,
            antialias,
        )
        out[..., 0] = Image.fromarray(colour).convert("L")
        return
    top, left = 0, 0  # of what is shown, in the resized image
    if target != (0, 0, *out.shape[:2]):
        top, left = max(-target.top, 0), max(-target.left, 0)
        shown = Box(target.top + top, target.left + left, target.height - top, target.width - left)
        if shown.of(out).shape != out.shape:
            out[...] = fill
        out = shown.of(out)
    if pixels.shape[:2] == target[2:]:
        out[...] = Box(top, left, *out.shape[:2]).of(pixels)
    else:
        convolve(pixels, out, (target.height, top), (target.width, left), interpolation, antialias)
