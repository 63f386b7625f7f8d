"""A field that lies on the image moves with it, or is refused until it is said to stay."""

import collections
import re

import jax
import numpy as np
import pytest
from support import noise

import jaxaug as ja
from jaxaug import InputError, Targets

KEY, IMAGES, FLIP = jax.random.key(0), noise(2, 16, 24, 3), ja.HorizontalFlip(1)
MAP = noise(2, 16, 24)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("label", {"label": MAP}),
        ("depth", {"depth": np.float32(MAP)}),
        ("right", {"right": IMAGES}),
        ("instances", {"instances": noise(2, 5, 16, 24)}),
        ("heat", {"heat": noise(2, 4, 6, 17)}),
        ("wrist", {"wrist": noise(2, 10, 10, 3)}),
        ("landmarks", {"landmarks": np.zeros((2, 5, 2))}),
        ("anything", {"anything": np.zeros((2, 5, 4))}),
        ("face_bbox", {"face_bbox": np.zeros((2, 4))}),
        ("joints_2d", {"joints_2d": np.zeros((2, 17, 3))}),
        ("extras.depth", {"extras": {"depth": MAP, "weight": np.ones(2)}}),
        ("extras.0.boxes", {"extras": [{"boxes": np.zeros((3, 4))}]}),
        ("extras.depth", {"extras": collections.UserDict(depth=MAP)}),
    ],
)
def test_it_is_refused_until_it_is_still(name, fields):
    batch = {"image": IMAGES, **fields}
    with pytest.raises(InputError, match=re.escape(f"still=[{name!r}]")):
        ja.augment_batch(KEY, batch, FLIP)
    for still in (name, *fields):
        result = ja.augment_batch(KEY, batch, FLIP, targets=Targets(still=[still]))
        assert all(result[field] is values for field, values in fields.items())


def test_the_advice_for_moving_it_works():
    with pytest.raises(InputError, match="call it 'mask'"):
        FLIP(KEY, {"image": IMAGES[0], "label": MAP[0]})
    with pytest.raises(InputError, match="dense="):
        jax.jit(FLIP)(KEY, {"image": IMAGES[0], "depth": MAP[0]})
    sample = {"image": IMAGES[0], "mask": MAP[0], "depth": np.float32(MAP[1])}
    result = FLIP(KEY, sample, targets=Targets(dense=["depth"]))
    assert np.array_equal([result["mask"], result["depth"]], MAP[:, :, ::-1])


def test_fields_that_do_not_lie_on_the_image_pass():
    shapes = {"label": (10,), "original_size": (2,), "placement": (4,), "num_points": ()}
    shapes |= {"tokens": (77, 512), "actions": (16, 7), "box_scores": (5,)}
    fields = {name: np.zeros((2, *shape)) for name, shape in shapes.items()} | {"path": ["a", "b"]}
    result = ja.augment_batch(KEY, {"image": IMAGES, **fields}, FLIP)
    assert all(result[name] is values for name, values in fields.items())


def test_a_transform_that_moves_nothing_takes_any_field():
    assert ja.augment_batch(KEY, {"image": IMAGES, "depth": MAP}, ja.Normalize())["depth"] is MAP


def test_a_prediction_that_inverting_would_leave_is_refused():
    with pytest.raises(InputError, match="'scores'"):
        ja.invert_batch(KEY, {"image": IMAGES, "scores": MAP}, FLIP, (16, 24))
