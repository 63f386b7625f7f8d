"""The recipes of views: the chances of their steps, and the jitter of TensorFlow's ones."""

import jax
import numpy as np
import pytest
from support import assert_share, share_within

import jaxaug as ja
from jaxaug.policies.view_recipes import TensorFlowJitter

KEY = jax.random.key(0)
USUAL = {"flipX": 0.5, "RandomGrayscale": 0.2}
# As in each paper's code.
CHANCES = {
    "SimCLR": (ja.SimCLR(32), [{"ColorJitter": 0.8, "GaussianBlur": 0.5}] * 2),
    "BYOL": (
        ja.BYOL(32),
        [
            {"ColorJitter": 0.8, "GaussianBlur": 1},
            {"ColorJitter": 0.8, "GaussianBlur": 0.1, "Solarize": 0.2},
        ],
    ),
    "DINO": (
        ja.DINO(32, 16, 1),
        [
            {"ColorJitter": 0.8, "PillowBlur": 1},
            {"ColorJitter": 0.8, "PillowBlur": 0.1, "Solarize": 0.2},
            {"ColorJitter": 0.8, "PillowBlur": 0.5},
        ],
    ),
}


@pytest.mark.parametrize("name", CHANCES)
def test_each_step_has_the_papers_chance(name):
    recipe, views = CHANCES[name]
    records = ja.explain(KEY, {"views": (np.zeros((600, 8, 8, 3), np.uint8),) * len(views)}, recipe)
    for view, chances in enumerate(views):
        got = [{step.name for step in record.views[view].steps} for record in records]
        assert set().union(*got) == (USUAL | chances).keys()
        for step, chance in (USUAL | chances).items():
            assert_share([step in names for names in got], chance)


def test_fixmatchs_strong_view_has_up_to_two_of_its_fourteen_layers_and_a_cutout():
    records = ja.explain(KEY, np.zeros((1000, 32, 32, 3), np.uint8), ja.FixMatch(flip=False))
    weak, strong = ([record.views[view].steps for record in records] for view in (0, 1))
    assert {step.strength["top"] for [step] in weak} == set(range(9))
    assert {steps[-1].strength["size"] for steps in strong} == {16}
    layers = [steps[1:-1] for steps in strong]
    assert_share([len(own) == 2 for own in layers], 0.25)
    assert len({step.name for own in layers for step in own}) == 14
    turns = {
        abs(step.strength["degrees"]) for own in layers for step in own if step.name == "Rotate"
    }
    assert turns == set(range(3, 28, 3))


@pytest.mark.whole
@pytest.mark.parametrize("adds", [False, True])
def test_the_jitter_of_simclr_and_byol_is_tensorflows(photos, adds):
    from jaxaug.data.batching.tf_setup import tf

    jitter = TensorFlowJitter(0.6, 0.6, 0.6, 0.2, random_order=True, adds_brightness=adds)
    images = np.float32(np.tile(photos[:, :60, :60], (3, 1, 1, 1))) / 255
    steps = [
        ("brightness", lambda x, factor: x + factor - 1 if adds else x * factor),
        ("contrast", tf.image.adjust_contrast),
        ("saturation", tf.image.adjust_saturation),
        ("hue", tf.image.adjust_hue),
    ]
    expected = []
    for image, record in zip(images, ja.explain(KEY, images, jitter), strict=True):
        drawn = record.steps[0].strength
        for name, adjust in (steps[int(place)] for place in drawn["order"]):
            image = np.clip(adjust(image, drawn[name]), 0, 1)
        expected.append(image)
    ours = ja.augment_batch(KEY, images, jitter, value_range=(0, 1))
    assert share_within(ours, np.stack(expected), 1 / 255) > 0.999
