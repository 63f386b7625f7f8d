"""Pictures of a model's input."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxaug.errors import InputError
from jaxaug.ops.checks import summary
from jaxaug.pipeline.sections import NormalizeConfig
from jaxaug.viz.overlay import overlaid

_CELL, _GAP, _LINE = 224, 6, 13  # pixels


def viewable(images: np.ndarray, normalize: NormalizeConfig) -> np.ndarray:
    """Undoes `Normalize`, giving uint8."""
    levels = 255 * (np.asarray(images, np.float32) * normalize.std + normalize.mean)
    return np.clip(np.round(levels), 0, 255).astype(np.uint8)


def grid(
    batch: Any,
    captions: Sequence[str | Sequence[str]] = (),
    *,
    columns: int | None = None,
    class_names: Sequence[str] | None = None,
    mask_fill: int = 255,
) -> Image.Image:
    """One picture of a batch, each image over its line or lines of text.

    Small images are enlarged by whole pixels.

    Args:
        batch: (N, H, W, C) uint8, or a dict of that and of masks, xyxy boxes and points to draw.
        captions: for each image, a text or a list of lines.
        columns: how many images stand in a row. By default the picture is about square.
        class_names: to write on the boxes, in place of their numbers.
        mask_fill: the mask's value that is not drawn, besides 0.

    Example:
        >>> jaxaug.grid(jaxaug.sample_photos(224), list("abcd"), columns=4).size
        (926, 255)
    """
    fields = batch if isinstance(batch, Mapping) else {"image": batch}
    fields = {name: np.asarray(values) for name, values in fields.items()}
    if fields["image"].ndim != 4 or fields["image"].dtype != np.uint8:
        raise InputError(f"grid takes (N, H, W, C) uint8 images, got {summary(fields['image'])}.")
    count, height, width, _ = fields["image"].shape
    zoom = max(1, _CELL // max(height, width))
    cell = max(width * zoom, _CELL)
    texts = [
        [part for line in lines for part in textwrap.wrap(line, cell // 6, subsequent_indent="  ")]
        for lines in ([text] if isinstance(text, str) else text for text in captions)
    ]
    pitch = cell + _GAP, height * zoom + max(map(len, texts), default=0) * _LINE + 2 * _GAP
    columns = columns or math.ceil(math.sqrt(count))
    size = columns * pitch[0] + _GAP, math.ceil(count / columns) * pitch[1] + _GAP
    sheet = Image.new("RGB", size, "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(11)
    for i in range(count):
        x, y = _GAP + i % columns * pitch[0], _GAP + i // columns * pitch[1]
        sample = {name: values[i] for name, values in fields.items()}
        sheet.paste(overlaid(sample, zoom, class_names, mask_fill), (x, y))
        for row, line in enumerate(texts[i] if texts else ()):
            pen.text((x, y + height * zoom + 2 + row * _LINE), line, "black", font)
    return sheet
