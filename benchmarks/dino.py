"""DINO's multi-crop in torchvision on Pillow, with the steps and numbers of the paper's code."""

import random
from collections.abc import Callable
from typing import Any

from PIL import Image, ImageFilter, ImageOps


def dino_views(
    size: int = 224, local_size: int = 96, local_crops: int = 8
) -> Callable[[Image.Image], list[Any]]:
    """From a photo to its views, before they are normalised."""
    from torchvision import transforms as t

    def blur(image: Image.Image) -> Image.Image:
        return image.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 2)))

    def view(side: int, area: tuple[float, float], blurred: float, solarized: float) -> Any:
        return t.Compose(
            [
                t.RandomResizedCrop(side, area, interpolation=t.InterpolationMode.BICUBIC),
                t.RandomHorizontalFlip(),
                t.RandomApply([t.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
                t.RandomGrayscale(0.2),
                t.RandomApply([blur], blurred),
                t.RandomApply([ImageOps.solarize], solarized),
            ]
        )

    views = [view(size, (0.4, 1), 1, 0), view(size, (0.4, 1), 0.1, 0.2)]
    views += [view(local_size, (0.05, 0.4), 0.5, 0)] * local_crops
    return lambda photo: [each(photo) for each in views]
