"""Pictures of a model's input."""

import itertools
import math
import textwrap
from collections.abc import Sequence
from typing import Any

from PIL import Image, ImageDraw

from jaxaug.errors import InputError, check_count
from jaxaug.transforms.normalize import Normalize
from jaxaug.viz.cells import cells_of
from jaxaug.viz.overlay import overlaid
from jaxaug.viz.text import font_for, legible

_CELL, _GAP, _LINE = 224, 6, 13  # pixels
_LONGEST_ROW = 12  # of one photo's views or frames


def grid(
    batch: Any,
    captions: Sequence[str | Sequence[str]] = (),
    *,
    columns: int | None = None,
    class_names: Sequence[str] | None = None,
    mask_fill: int = 255,
    normalize: Normalize | None = None,
    value_range: tuple[float, float] | None = None,
) -> Image.Image:
    """Draws a batch as one Pillow image, with any captions under the images.

    Small images are enlarged by whole pixels. A photo's views, or a clip's frames, make a row. Of
    more than three channels, the first three are shown.

    Args:
        batch: (N, H, W, C) images, (N, T, H, W, C) clips or a tuple of views; or a dict with those,
            and with any masks, instances, xyxy boxes and points to draw.
        captions: for each image, a text or a list of lines; or for each view or frame.
        columns: how many images stand in a row. By default the picture is about square.
        class_names: to write on the boxes, in place of their numbers.
        mask_fill: the mask's value that is not drawn, besides 0.
        normalize: the `Normalize` to undo. By default ImageNet's, for floats with negative values.
        value_range: the values of black and white. By default those of the dtype, and for floats
            (0, 1) or (0, 255), whichever they fit.

    Example:
        >>> jaxaug.grid(jaxaug.sample_photos(224), list("abcd"), columns=4).size
        (926, 255)
    """
    photos = cells_of(batch, normalize, value_range)
    count, each = len(photos), len(photos[0])
    if len(captions) not in (0, count, count * each):
        raise InputError(f"grid got {len(captions)} captions for {count} images.")
    height, width = (max(cell["image"].shape[axis] for cell in photos[0]) for axis in (0, 1))
    zoom = max(1, _CELL // max(height, width))
    wide = max(width * zoom, _CELL)
    texts = [
        [part for line in lines for part in _wrapped(legible(line), wide)]
        for lines in (text.splitlines() if isinstance(text, str) else text for text in captions)
    ]
    places = range(0, count * each, each if len(texts) == count else 1)
    placed = dict(zip(places, texts, strict=False))
    pitch = wide + _GAP, height * zoom + max(map(len, texts), default=0) * _LINE + 2 * _GAP
    usual = min(each, _LONGEST_ROW) if each > 1 else math.ceil(math.sqrt(count))
    columns = check_count("columns", columns or usual, 1)
    taken = math.ceil(each / columns) * columns if each > 1 else 1  # each photo starts a row
    size = columns * pitch[0] + _GAP, math.ceil(count * taken / columns) * pitch[1] + _GAP
    sheet = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(sheet)
    for i, j in itertools.product(range(count), range(each)):
        row, column = divmod(i * taken + j, columns)
        x, y = _GAP + column * pitch[0], _GAP + row * pitch[1]
        sheet.paste(picture := overlaid(photos[i][j], zoom, class_names, mask_fill), (x, y))
        for number, line in enumerate(placed.get(i * each + j, ())):
            pen.text((x, y + picture.height + 2 + number * _LINE), line, "black", font_for(line))
    return sheet


def _wrapped(line: str, pixels: int) -> list[str]:
    letter = 6 if line.isascii() else 8  # the font for other scripts is wider
    return textwrap.wrap(line, pixels // letter, subsequent_indent="  ")
