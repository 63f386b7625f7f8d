"""Values that contradict the options, outside jit."""

import warnings

import jax
import numpy as np
import pytest
from support import encoded, noise, tagged, write_records

import jaxaug
from jaxaug import InputError, Targets

KEY, IMAGES = jax.random.key(0), noise(2, 8, 8, 3)
UNIT, NORMALIZE = np.float32(IMAGES / 255), jaxaug.Normalize(0.5, 0.5)


@pytest.mark.parametrize(
    ("images", "top", "message"),
    [
        (UNIT, 255, r"value_range=\(0, 1\) for floats"),
        (UNIT * 4 - 2, 255, "leave normalising"),
        (UNIT * 255, 1, r"outside value_range=\(0, 1\)"),
        (UNIT * 2 - 1, 1, "outside value_range"),
        (UNIT * 4095, 255, "outside value_range"),
        (UNIT * np.nan, 255, "outside value_range"),
    ],
)
def test_floats_of_another_range_are_warned_of(images, top, message):
    with pytest.warns(UserWarning, match=message) as caught:
        jaxaug.augment_batch(KEY, jax.numpy.asarray(images), NORMALIZE, value_range=(0, top))
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match=message):
        NORMALIZE(KEY, images[0], value_range=(0, top))


def test_fitting_values_and_transforms_of_any_range_are_not():
    with warnings.catch_warnings(action="error"):
        for images, top in ((UNIT, 1), (UNIT * 255, 255), (UNIT * 0, 255)):
            jaxaug.augment_batch(KEY, images, NORMALIZE, value_range=(0, top))
        assert jaxaug.augment_batch(KEY, UNIT - 1, jaxaug.HorizontalFlip()).max() <= 0


def test_a_label_outside_a_mixs_classes(tmp_path):
    def mix(*labels):
        batch = {"image": IMAGES, "label": np.int32(labels)}
        return jaxaug.augment_batch(KEY, batch, jaxaug.MixUp(num_classes=3))["label"]

    assert mix(0, 2).sum() == pytest.approx(2)
    with pytest.raises(InputError, match=r"num_classes=3.*the label 3. Do they count from 1"):
        mix(1, 3)
    with pytest.warns(UserWarning, match="num_classes=3.*label -1"):
        mix(1, -1)

    example = {"image/encoded": [encoded(tagged(0))], "image/class/label": [3]}
    changes = [f"data.train={write_records(tmp_path / 'r', [example])}", "train.batch_size=4"]
    changes += ["augment=[{type: CutMix, num_classes: 3}]"]
    with pytest.raises(InputError, match="CutMix has num_classes=3"):
        next(iter(jaxaug.pipeline.load("quickstart", changes)))
    with pytest.raises(InputError, match="num_classes is 3, but the data has 10"):
        next(iter(jaxaug.pipeline.load("quickstart", changes[1:])))


@pytest.mark.parametrize(
    ("box", "options", "expected", "message"),
    [
        ([6, 1, 2, 5], {}, [2, 1, 6, 5], "negative width .*box_format='xyxy'"),
        ([7, 5, -4, -4], {"box_format": "xywh"}, [1, 1, 4, 4], "negative width"),
        ([np.nan, 1, 2, 5], {}, [0] * 4, "not finite"),
        ([0.1, 0.1, 0.5, 0.5], {}, [0] * 4, "box_units='fractions'"),
        ([2, 2, 6, 6], {"box_units": "fractions"}, [0] * 4, "twice the image"),
    ],
)
def test_boxes_of_another_form(box, options, expected, message):
    sample = {"image": IMAGES[0], "boxes": np.float32([box])}
    with pytest.warns(UserWarning, match=message):
        result = jaxaug.HorizontalFlip(1)(KEY, sample, targets=Targets(**options))
    assert result["boxes"].tolist() == [expected]
    assert result["box_valid"].tolist() == [any(expected)]
