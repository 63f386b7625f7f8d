"""Draws one sample's mask, instances, boxes and points on its image."""

import colorsys
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw

from jaxaug.core.instances import UNKNOWN
from jaxaug.core.targets import FLAGS
from jaxaug.viz.text import font_for, legible


def overlaid(
    sample: Mapping[str, np.ndarray], zoom: int, class_names: Sequence[str] | None, mask_fill: int
) -> Image.Image:
    """Enlarged `zoom` times. The image is uint8, and boxes are xyxy in pixels."""
    pixels = np.broadcast_to(sample["image"], (*sample["image"].shape[:2], 3)).copy()
    if "mask" in sample:
        _tint(pixels, np.atleast_3d(sample["mask"])[..., 0], mask_fill)
    if "instances" in sample and sample["instances"].shape == pixels.shape[:2]:
        _tint(pixels, sample["instances"], UNKNOWN)
    picture = Image.fromarray(pixels.repeat(zoom, 0).repeat(zoom, 1))
    pen = ImageDraw.Draw(picture)
    shown = {
        name: sample.get(flag, np.ones(sample[name].shape[:-1])).astype(bool)
        for name, flag in FLAGS.items()
        if name in sample
    }
    for i in np.flatnonzero(shown.get("boxes", ())):
        label = int(sample["box_labels"][i]) if "box_labels" in sample else 0
        x0, y0, x1, y1 = (sample["boxes"][i] * zoom).tolist()
        pen.rectangle((x0, y0, max(x0, x1 - 1), max(y0, y1 - 1)), outline=_color(label), width=2)
        if "box_labels" in sample:
            text = legible(str(class_names[label] if class_names else label))
            font = font_for(text)
            pen.text((x0 + 3, y0 + 1), text, "white", font, stroke_width=1, stroke_fill="black")
    for name in shown.keys() - {"boxes"}:
        for index in map(tuple, np.argwhere(shown[name])):
            # COCO's left and right points alternate, so a missed swap shows as swapped colours.
            color = "white" if name == "contours" else ("cyan", "yellow")[index[-1] % 2]
            pen.circle(tuple(sample[name][index] * zoom - 0.5), 2.5, color, "black")
    return picture


def _tint(pixels: np.ndarray, mask: np.ndarray, fill: int) -> None:
    """Gives each value but 0 and `fill` a colour. The mask may have another size."""
    pairs = zip(pixels.shape[:2], mask.shape, strict=True)
    mask = mask[np.ix_(*(np.arange(side) * own // side for side, own in pairs))]
    for value in set(np.unique(mask).tolist()) - {0, fill}:
        pixels[mask == value] = pixels[mask == value] // 2 + np.array(_color(value - 1)) // 2


def _color(label: float) -> tuple[int, ...]:
    return tuple(round(255 * v) for v in colorsys.hsv_to_rgb(label * 0.381966 % 1, 0.85, 1))
