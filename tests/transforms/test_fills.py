"""A fill is in the images' own range, and a mask may have one of its own."""

import jax
import numpy as np
import pytest
from support import noise

import jaxaug as ja

KEY, SHIFT = jax.random.key(0), {"x": (2, 2)}


def corner(transform, ends, dtype=np.float32):
    images = np.full((4, 4, 4, 3), ends[1], dtype)
    result = np.asarray(ja.augment_batch(KEY, images, transform, value_range=ends), float)
    return result.min()


FILLING = {
    "Translate": lambda **fill: ja.Translate(**SHIFT, **fill),
    "Pad": lambda **fill: ja.Pad(1, **fill),
    "CoarseDropout": lambda **fill: ja.CoarseDropout(1, 2, 2, p=1, **fill),
    "Cutout": lambda **fill: ja.Cutout(2, **fill),
    "ChannelDrop": lambda **fill: ja.ChannelDrop(1, **fill),
    "RandomErasing": lambda **fill: ja.RandomErasing(1, area=0.25, aspect=1, **fill),
    "Mosaic": lambda **fill: ja.Mosaic(32, **fill),
    "RandAugment": lambda **fill: ja.RandAugment(1, 30, layers=["TranslateX"], **fill),
}


@pytest.mark.parametrize("name", FILLING)
def test_a_fill_is_the_value_that_comes_out(name):
    assert corner(FILLING[name](fill=-0.5), (-1, 1)) == pytest.approx(-0.5, abs=1e-6)


@pytest.mark.parametrize(
    ("transform", "ends", "expected"),
    [
        (ja.Pad(1), (-1, 1), -1),
        (ja.Pad(1, fill=0), (-1, 1), 0),  # not the program of the line above
        (ja.Pad(1, fill=0.25), (0, 1), 0.25),
        (ja.Pad(1, fill=51), (0, 1), 0.2),  # no such pixel, so a level of 0..255
        (ja.Translate(**SHIFT), (0, 2550), 1280),
        (ja.Translate(**SHIFT, fill=128), (0, 2550), 128),
        (ja.RandAugment(1, 30, layers=["TranslateX"]), (-1, 1), -1),
        (ja.Chain(ja.ByteToFloat(), ja.Pad(1, fill=0.25)), (-1, 1), 0.25),
    ],
)
def test_a_default_is_black_or_grey_in_any_range(transform, ends, expected):
    assert corner(transform, ends) == pytest.approx(expected, abs=1e-3)


def test_a_fill_that_no_pixel_can_have_is_refused():
    with pytest.raises(ja.InputError, match="fill must be from -1 to 1, got -2"):
        corner(ja.Pad(1, fill=-2), (-1, 1))


def test_each_step_fills_masks_in_its_own_way_and_leaves_other_maps_theirs():
    sample = {"image": noise(1, 1, 3), "mask": np.uint8([[5]]), "dense": np.float32([[5]])}
    steps = ja.Chain(ja.Pad((1, 0, 0, 0), mask_fill=7), ja.Pad((0, 0, 1, 0)))
    result = steps(KEY, sample | {"instances": np.int32([[0]])})
    rows = [result[name].tolist() for name in ("mask", "dense", "instances")]
    assert rows == [[[7, 5, 255]], [[0, 5, 0]], [[-1, 0, -1]]]
    with pytest.raises(ja.InputError, match="mask_fill for a uint8 mask"):
        ja.Pad(1, mask_fill=-1)(KEY, sample)
    with pytest.raises(ja.InputError, match="leave out mask_fill"):
        ja.Rotate(fill="reflect", mask_fill=0)
