"""A dict of transforms, for the named pictures of one batch."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image
from support import ROOT, noise, share_within

import jaxaug as ja

KEY, FLIP = jax.random.key(0), ja.HorizontalFlip(p=1)
CROP = ja.RandomCrop(0.5)


@pytest.fixture(scope="module")
def page():
    """What the examples of the docs have made."""
    names = {"jax": jax, "jaxaug": ja, "jnp": jnp, "np": np, "key": KEY}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/cameras.md").read_text(), re.S):
        exec(code, names)
    return names


def test_the_example_of_two_cameras_gives_pillows_picture_in_the_users_range(page):
    batch, result = page["batch"], page["augmented"]
    assert jax.tree.map(np.shape, result) == jax.tree.map(np.shape, batch)
    assert np.abs(result["base"]).max() <= 1 and np.abs(result["wrist"]).max() <= 1
    records = ja.explain(KEY, batch, page["transforms"])["base"]
    plain = [i for i, x in enumerate(records) if "ColorJitter" not in str(x)]
    assert 0 < len(plain) < 4
    for i in plain:
        drawn = {k: x for step in records[i].steps for k, x in step.strength.items()}
        window = drawn["left"], drawn["top"], drawn["left"] + 152, drawn["top"] + 114
        photo = Image.fromarray(ja.sample_photos((120, 160))[i]).crop(window)
        expected = photo.resize((160, 120), Image.BILINEAR).rotate(drawn["degrees"], Image.BILINEAR)
        assert share_within((result["base"][i] + 1) * 127.5, expected, 12) > 0.95  # one resampling


def test_drqs_example_treats_the_frames_of_a_stack_alike_and_two_stacks_apart(page):
    first, second = page["shifted"].values()
    assert first.shape == (4, 84, 84, 9) and np.array_equal(first[..., :3], first[..., 6:])
    assert not np.array_equal(first, second) and not np.array_equal(first, page["stacks"])


def test_a_cameras_draws_depend_on_its_name_alone_on_any_number_of_devices():
    images = noise(8, 10, 12, 3)
    both = ja.augment_batch(KEY, {"a": images, "b": images}, {"a": CROP, "b": CROP})
    assert both["b"].shape == (8, 5, 6, 3) and not np.array_equal(both["a"], both["b"])
    step = jax.pmap(lambda x: ja.augment_batch(KEY, {"b": x}, {"b": CROP})["b"])
    assert np.array_equal(
        np.reshape(step(images.reshape(2, 4, 10, 12, 3)), (8, 5, 6, 3)), both["b"]
    )


def test_fields_may_be_nested_or_have_targets_and_the_others_pass_through():
    images, state = noise(2, 4, 6, 3), object()
    batch = {"seen": {"a": images, "b": images}, "c": {"image": images, "mask": images[..., 0]}}
    result = ja.augment_batch(KEY, batch | {"state": state}, {"seen": {"a": FLIP}, "c": FLIP})
    assert result["state"] is state and result["seen"]["b"] is images
    assert np.array_equal(result["seen"]["a"], images[:, :, ::-1])
    assert np.array_equal(result["c"]["mask"], images[:, :, ::-1, 0])


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ({"bas": noise(2, 4, 4, 3)}, "no 'base'. Did you mean 'bas'"),
        ({"base": noise(4, 4, 3)}, "'base': Expected an array of shape"),
        ({"base": noise(2, 4, 4, 3), "mask": noise(2, 4, 4)}, "'base': 'mask' would stay put"),
        ({"base": noise(2, 4, 4, 3), "boxes": np.ones((2, 1, 4))}, "'boxes' would stay put"),
        (noise(2, 4, 4, 3), "needs a dict of fields"),
    ],
)
def test_a_mistake_names_the_field(batch, message):
    with pytest.raises(ja.InputError, match=message):
        ja.augment_batch(KEY, batch, {"base": FLIP})


def test_a_mask_of_time_steps_passes_through():
    batch = {"base": noise(2, 4, 4, 3), "mask": np.ones((2, 5))}
    assert ja.augment_batch(KEY, batch, {"base": FLIP})["mask"] is batch["mask"]


@pytest.mark.parametrize(
    ("size", "expected"),
    [(0.29, (29, 58)), ((1.0, 0.5), (100, 100)), (1.0, (100, 200)), (1, (1, 1))],
)
def test_a_crops_size_may_be_a_share_of_the_side(size, expected):
    assert ja.CenterCrop(size)(KEY, noise(100, 200, 1)).shape[:2] == expected


@pytest.mark.parametrize("make", [lambda: ja.RandomCrop(1.5), lambda: ja.Resize(0.5)])
def test_no_other_float_is_a_size(make):
    with pytest.raises(ja.InputError, match="whole number"):
        make()
