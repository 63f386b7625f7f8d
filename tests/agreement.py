"""Measures how closely a converted pipeline agrees with its original, over many draws."""

import functools

import jax
import numpy as np
from scipy import stats

import jaxaug as ja

DRAWS, LIMIT = 3000, 0.06
"""Two samples of one distribution are further apart than the limit less than once in 20,000."""
SIZE = 56, 72


@functools.cache
def crops():
    """200 parts of the four photos."""
    photos, rng = ja.sample_photos(144), np.random.default_rng(0)
    corners = zip(*(rng.integers(0, 145 - side, 200) for side in SIZE), strict=True)
    parts = [photos[i % 4, y : y + SIZE[0], x : x + SIZE[1]] for i, (y, x) in enumerate(corners)]
    return np.ascontiguousarray(parts)


def measures(images, results):
    """For each result: its mean change from the image, its mean, and its standard deviation."""
    results = np.asarray(results, np.float32)
    sides = zip(images.shape[1:3], results.shape[1:3], strict=True)
    rows, columns = (((np.arange(new) + 0.5) * old / new).astype(int) for old, new in sides)
    change = np.abs(results - images[:, rows][:, :, columns])
    return np.stack([change.mean((1, 2, 3)), results.mean((1, 2, 3)), results.std((1, 2, 3))], 1)


def distances(theirs, ours, draws=DRAWS):
    """The KS distances of the three measures. `theirs` takes one image."""
    images, keys = crops(), jax.random.split(jax.random.key(0), draws // len(crops()))
    expected = [measures(images, [theirs(image) for image in images]) for _ in keys]
    found = [measures(images, ja.augment_batch(key, images, ours)) for key in keys]
    return stats.ks_2samp(np.concatenate(expected), np.concatenate(found)).statistic


@functools.cache
def targets():
    """For each crop, one box about its middle, and a mask in which that box is class 1."""
    rng, (height, width) = np.random.default_rng(1), SIZE
    low = np.stack(
        [rng.integers(12, width // 2 - 2, 200), rng.integers(9, height // 2 - 2, 200)], 1
    )
    boxes = np.concatenate([low, low + rng.integers(12, 26, (200, 2))], axis=1)
    masks = np.full((200, *SIZE), 2, np.uint8)
    for mask, (x0, y0, x1, y1) in zip(masks, boxes, strict=True):
        mask[y0:y1, x0:x1] = 1
    return {"mask": masks, "boxes": np.float32(boxes[:, None])}


def target_measures(mask, boxes):
    """The mask's mean, the centre of its class 1, and the box or zeros. Lengths are in pixels."""
    mask = np.asarray(mask)
    centre = np.argwhere(mask == 1).mean(axis=0) if (mask == 1).any() else (0, 0)
    return [mask.mean(), *centre, *(np.ravel(boxes) if len(boxes) else [0] * 4)]


def target_distances(theirs, ours, draws=DRAWS):
    """As `distances`. `theirs` takes an image, a mask and boxes, and gives the last two.

    The libraries place a mask's edge, and cut a box, up to a pixel apart. So each length counts
    with the nearest of its shifts by up to half a pixel, after it is spread over its own pixel.
    """
    batch, expected, found = {"image": crops(), **targets()}, [], []
    for key in jax.random.split(jax.random.key(0), draws // len(crops())):
        expected += [target_measures(*theirs(*row)) for row in zip(*batch.values(), strict=True)]
        result = jax.device_get(ja.augment_batch(key, batch, ours))
        rows = zip(result["mask"], result["boxes"], result["box_valid"], strict=True)
        found += [target_measures(mask, boxes[valid]) for mask, boxes, valid in rows]
    lengths = np.arange(7) > 0
    within = np.random.default_rng(2).uniform(0, 1, (2, len(found), 7)) * lengths
    expected, found = np.float32([expected, found]) + within
    shifts = [found + shift * lengths for shift in (-0.5, 0, 0.5)]
    return np.min([stats.ks_2samp(expected, x).statistic for x in shifts], axis=0)
