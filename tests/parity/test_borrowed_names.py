"""The same call, given to torchvision's class and to jaxaug's of that name."""

import inspect

import jax
import numpy as np
import pytest
from PIL import Image
from support import share_within
from torchvision.transforms import v2

import jaxaug as ja

SHARED = [name for name in dir(ja) if name[0].isupper() and hasattr(v2, name)]
CALLS = [
    ("Pad", (1, 2, 3, 4)),
    ("Pad", (5, 2)),
    ("Resize", 64),
    ("Resize", (64, 50)),
    ("CenterCrop", [64]),
    ("GaussianBlur", (3, 9), 2.0),
    ("RandomAffine", (20, 20)),
    ("RandomAffine", (-10, -10), None, (1.2, 1.2), (15, 15)),
    ("ColorJitter", (1.3, 1.3)),
    ("ColorJitter", None, None, (0.5, 0.5)),
    ("RandomPosterize", 3, 1),
    ("RandomAdjustSharpness", 3, 1),
    ("Grayscale", 3),
]


@pytest.mark.parametrize("call", CALLS, ids=str)
def test_the_pixels_are_torchvisions(photos, call):
    name, *arguments = call
    ours = getattr(ja, name)(*arguments)(jax.random.key(0), photos[0])
    theirs = np.asarray(getattr(v2, name)(*arguments)(Image.fromarray(photos[0])))
    assert ours.shape == theirs.shape and share_within(ours, theirs, 1) >= 0.99


@pytest.mark.parametrize("name", sorted(set(SHARED) - {"Transform", "RandomApply", "RandomOrder"}))
def test_each_of_torchvisions_defaults_is_ours_or_gets_the_call_to_write(name):
    needed = {"size": (8, 8), "target_size": (8, 8), "padding": 1, "kernel_size": 3, "degrees": 9}
    needed |= {"mean": [0.5], "std": [0.5], "bits": 4, "sharpness_factor": 2, "quality": 50}
    parameters = inspect.signature(getattr(v2, name)).parameters.values()
    given = {x.name: needed[x.name] if x.default is x.empty else x.default for x in parameters}
    required = [given[x.name] for x in parameters if x.default is x.empty]

    def built(*args, **kwargs):
        try:
            return getattr(ja, name)(*args, **kwargs)
        except ja.InputError as refusal:
            call = name + str(refusal).rpartition(f" {name}")[2].removesuffix(".")
            return eval(call, {name: getattr(ja, name)})

    short, images = built(*required), ja.sample_photos(16)
    forms = [built(**given)] + ([] if name.endswith(("Mix", "Up")) else [built(*given.values())])
    key = jax.random.key(0)
    for form in forms:
        if form != short:  # such as None against "nearest", which must then give the same pixels
            assert np.array_equal(*(ja.augment_batch(key, images, x) for x in (form, short)))
