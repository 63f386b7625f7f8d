"""A call that is valid in torchvision means the same here, or is refused with the call to write.

tests/parity/test_borrowed_names.py compares the same calls with torchvision itself.
"""

import enum
import re

import cv2
import jax
import numpy as np
import pytest
from PIL import Image
from support import assert_matches, difference, noise

import jaxaug as ja
from jaxaug import InputError

KEY, IMAGE = jax.random.key(0), noise(20, 30, 3)
InterpolationMode = enum.Enum("InterpolationMode", {"BICUBIC": "bicubic"})


@pytest.mark.parametrize(
    ("padding", "rows", "columns"),
    [((1, 2, 3, 4), (2, 4), (1, 3)), ((1, 2), (2, 2), (1, 1)), ([3], (3, 3), (3, 3))],
)
def test_padding_is_left_top_right_bottom(padding, rows, columns):
    expected = np.pad(IMAGE, [rows, columns, (0, 0)], constant_values=7)
    assert np.array_equal(ja.Pad(padding, fill=7)(KEY, IMAGE), expected)
    whole = ja.RandomCrop(expected.shape[:2], padding=padding, fill=7)
    assert np.array_equal(whole(KEY, IMAGE), expected)


def test_one_number_resizes_the_shorter_side():
    assert_matches("blend", ja.Resize(10)(KEY, IMAGE), Image.fromarray(IMAGE).resize((15, 10), 2))
    assert ja.Resize([10]).output_size((30, 20)) == (15, 10)
    for square in (ja.Resize((10, 10)), ja.Resize(10, 10), ja.Resize(10, mode="stretch")):
        assert square.output_size((20, 30)) == (10, 10)


def test_a_gaussian_blur_takes_its_window_first_as_width_and_height():
    assert ja.GaussianBlur(23) == ja.GaussianBlur(size=23, sigma=(0.1, 2))
    expected = cv2.GaussianBlur(IMAGE, (3, 9), 2.0)
    assert difference(ja.GaussianBlur((3, 9), 2.0)(KEY, IMAGE), expected).max() <= 1
    with pytest.raises(InputError, match="sigma="):
        ja.GaussianBlur(1.5)


def test_an_affine_turns_clockwise_with_nearest_pixels_on_black():
    expected = np.asarray(Image.fromarray(IMAGE).rotate(-90))
    assert np.array_equal(ja.RandomAffine((90, 90), None, None, None)(KEY, IMAGE), expected)


def test_an_affines_translate_is_the_most_whole_pixels_along_each_axis():
    records = ja.explain(KEY, np.zeros((200, 20, 30, 1), np.uint8), ja.RandomAffine(0, (0.1, 0.05)))
    moved = [record.steps[0].strength for record in records]
    assert {x["x"] for x in moved} == set(range(-3, 4)) and {x["y"] for x in moved} == {-1, 0, 1}
    with pytest.raises(InputError, match="translate_x="):
        ja.RandomAffine(0, (-0.1, 0.1))


def test_color_jitter_changes_only_what_it_is_given():
    oranges = np.tile(np.uint8([200, 100, 0]), (32, 2, 2, 1))
    jitter = ja.ColorJitter(brightness=0.1, hue=None)
    red, green, blue = np.float32(ja.augment_batch(KEY, oranges, jitter))[:, 0, 0].T
    assert np.abs(green - red / 2).max() <= 0.5 and not blue.any() and np.ptp(red) > 20
    orders = {tuple(x.steps[0].strength["order"]) for x in ja.explain(KEY, oranges, jitter)}
    assert len(orders) > 10


def built(call):
    return eval(
        call, {name: getattr(ja, name) for name in dir(ja) if name[0].isupper()} | globals()
    )


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("RandomCrop(32, 4)", "RandomCrop(32, padding=4)"),
        (
            "RandomCrop((8, 9), (1, 2), True, 0, 'reflect')",
            "RandomCrop((8, 9), padding=(1, 2), pad_if_needed=True, fill='reflect_101')",
        ),
        ("Pad(2, 7)", "Pad(2, fill=7)"),
        ("Pad(2, padding_mode='symmetric')", "Pad(2, fill='reflect')"),
        ("RandomResizedCrop(8, (0.5, 1))", "RandomResizedCrop(8, area=(0.5, 1))"),
        (
            "RandomResizedCrop(size=8, ratio=(1, 2), antialias=True)",
            "RandomResizedCrop(8, aspect=(1, 2))",
        ),
        ("Resize(16, 3)", "Resize(16, interpolation='bicubic')"),
        ("Resize(16, InterpolationMode.BICUBIC)", "Resize(16, interpolation='bicubic')"),
        ("Resize(size=(3, 4), max_size=None)", "Resize((3, 4))"),
        ("GaussianBlur(kernel_size=23)", "GaussianBlur(23)"),
        (
            "RandomErasing(1, (0.1, 0.2), value='random')",
            "RandomErasing(1, area=(0.1, 0.2), fill='normal')",
        ),
        ("RandomAffine(9, shear=5, center=(1, 2))", "RandomAffine(9, shear_x=5, centre=(1, 2))"),
        (
            "RandomAffine(9, None, None, 5, 2)",
            "RandomAffine(9, shear_x=5, interpolation='bilinear')",
        ),
        (
            "RandomAffine(0, None, None, (1, 2, 3, 4))",
            "RandomAffine(shear_x=(1, 2), shear_y=(3, 4))",
        ),
        ("RandomPerspective(0.3, 1)", "RandomPerspective(0.3, p=1)"),
        (
            "RandAugment(2, 9, 31, InterpolationMode.BICUBIC)",
            "RandAugment(interpolation='bicubic')",
        ),
        ("TenCrop(8, True)", "TenCrop(8, vertical_flip=True)"),
        ("Normalize(0.5, 0.5, True)", "Normalize(0.5, 0.5)"),
        ("RandomZoomOut()", "RandomZoomOut(keep_size=True)"),
        ("RandomZoomOut(9, p=1)", "RandomZoomOut(keep_size=True, fill=9, p=1)"),
        ("ScaleJitter((50, 40))", "ScaleJitter(40, 50)"),
    ],
)
def test_any_other_call_is_refused_with_one_that_works(theirs, ours):
    with pytest.raises(InputError) as refusal:
        built(theirs)
    advised = re.search(r"(?:rite|call is) (\w+\(.*?\))\.(?: |$)", str(refusal.value))[1]
    assert built(advised) == built(ours)


def test_what_no_call_can_say_is_named():
    with pytest.raises(InputError, match="always antialiased"):
        ja.ScaleJitter(8, antialias=False)
    with pytest.raises(InputError, match=r"a height and a width, write RandomCrop\(\(32, 24\)\)"):
        ja.RandomCrop(32, 24)


def test_a_centre_crop_that_is_too_large_gives_torchvisions_padding():
    with pytest.raises(InputError, match=r"Pad\(\(0, 1, 0, 2\)\)"):
        ja.CenterCrop(23)(KEY, IMAGE)
    result = ja.Chain(ja.Pad((0, 1, 0, 2)), ja.CenterCrop(23))(KEY, IMAGE)
    assert np.array_equal(result, np.pad(IMAGE, [(1, 2), (0, 0), (0, 0)])[:, 4:27])


def test_a_share_in_place_of_a_level_is_refused_with_the_level():
    def on_unit_floats(transform):
        image = np.float32([[[0.25], [0.75]]])
        return transform(KEY, image, value_range=(0, 1)).ravel().tolist()

    with pytest.raises(InputError, match=r"threshold=127\.5"):
        ja.Solarize(0.5)
    assert on_unit_floats(ja.Solarize(127.5, p=1)) == pytest.approx([0.25, 0.25])
    with pytest.raises(InputError, match="threshold=255"):
        on_unit_floats(ja.Solarize(1))
    assert on_unit_floats(ja.Pad((1, 0), fill=1)) == pytest.approx([1, 0.25, 0.75, 1])
    assert on_unit_floats(ja.Pad((1, 0), fill=255)) == pytest.approx([1, 0.25, 0.75, 1])


def test_a_gamma_in_percent_is_refused_with_the_power():
    with pytest.raises(InputError, match=r"gamma=\(0\.8, 1\.2\)"):
        ja.RandomGamma((80, 120))
