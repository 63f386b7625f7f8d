"""`keep_pixels`: images in their own dtype and with their own channels, such as a microscope's."""

from typing import Any

import numpy as np
from PIL import Image

from jaxaug.data.crops import Box, Placement
from jaxaug.data.decoding.decode import Decoder
from jaxaug.data.example import BrokenImage, Form, first_readable
from jaxaug.data.options import LoaderOptions, ReadOptions
from jaxaug.data.sources.source import Source


def pixel_form(source: Source, options: ReadOptions) -> Form:
    """That of the first image that can be read."""

    decode = Decoder(source, options)
    [pixels] = first_readable(lambda i: decode(i, source.read(i)), source.name, len(source), 1)
    return pixels.shape[2:], pixels.dtype.type


def check_form(pixels: np.ndarray, usual: np.ndarray) -> None:
    if pixels.dtype != usual.dtype or pixels.shape[-1] != usual.shape[-1]:
        raise BrokenImage(
            f"it has {pixels.shape[-1]} channels of {pixels.dtype}, but the first image has "
            f"{usual.shape[-1]} of {usual.dtype}, and keep_pixels converts none"
        )


def paste(pixels: np.ndarray, placed: Placement, out: np.ndarray, options: LoaderOptions) -> None:
    """Pillow resizes each channel in float32. Whole numbers are rounded and clipped afterwards."""
    window, (top, left, rows, columns) = placed.window.of(pixels), placed.target
    above, before = max(-top, 0), max(-left, 0)  # what overhangs the output
    out[...] = 0
    out = Box(top + above, left + before, rows - above, columns - before).of(out)
    shown = Box(above, before, *out.shape[:2])
    if window.shape[:2] == (rows, columns):
        out[...] = shown.of(window)
        return
    corners = np.array([[before, above], [before + shown.width, above + shown.height]])
    box: Any = tuple((corners * window.shape[1::-1] / [columns, rows]).flat)
    kind = Image.Resampling[options.interpolation.upper()]
    for channel in range(out.shape[2]):
        plane = Image.fromarray(window[..., channel].astype(np.float32))
        values = np.asarray(plane.resize(out.shape[1::-1], kind, box))
        if out.dtype.kind != "f":
            values = values.round().clip(np.iinfo(out.dtype).min, np.iinfo(out.dtype).max)
        out[..., channel] = values
