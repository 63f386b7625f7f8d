"""Pictures of a model's input."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxaug.pipeline.sections import NormalizeConfig

_CELL, _GAP, _LINE = 224, 6, 13  # pixels


def viewable(images: np.ndarray, normalize: NormalizeConfig) -> np.ndarray:
    """Undoes `Normalize`, giving uint8."""
    levels = 255 * (np.asarray(images, np.float32) * normalize.std + normalize.mean)
    return np.clip(np.round(levels), 0, 255).astype(np.uint8)


def grid(images: np.ndarray, captions: Sequence[Sequence[str]] = ()) -> Image.Image:
    """(N, H, W, 3) uint8 images, small ones enlarged by whole pixels, over their lines of text."""
    count, height, width, _ = images.shape
    zoom = max(1, _CELL // max(height, width))
    cell = max(width * zoom, _CELL)
    texts = [
        [part for line in lines for part in textwrap.wrap(line, cell // 6, subsequent_indent="  ")]
        for lines in captions
    ]
    pitch = cell + _GAP, height * zoom + max(map(len, texts), default=0) * _LINE + 2 * _GAP
    columns = math.ceil(math.sqrt(count))
    size = columns * pitch[0] + _GAP, math.ceil(count / columns) * pitch[1] + _GAP
    sheet = Image.new("RGB", size, "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(11)
    for i, image in enumerate(images):
        x, y = _GAP + i % columns * pitch[0], _GAP + i // columns * pitch[1]
        sheet.paste(Image.fromarray(image.repeat(zoom, 0).repeat(zoom, 1)), (x, y))
        for row, line in enumerate(texts[i] if texts else ()):
            pen.text((x, y + height * zoom + 2 + row * _LINE), line, "black", font)
    return sheet
