"""`convert` on Albumentations. `make parity` has the draws of every transform."""

import re

import albumentations as al
import cv2
import jax
import numpy as np
import pytest
from agreement import LIMIT, distances
from albumentations_cases import CASES, pipeline_of
from support import noise

import jaxaug as ja
from jaxaug._util import foreign_names
from jaxaug.porting.albumentations.steps import RULES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
KEY = jax.random.key(0)


@pytest.mark.parametrize("name", CASES)
def test_the_result_prints_as_code_that_gives_it_again(name):
    for number in range(len(CASES[name])):
        ours = ja.convert(pipeline_of(name, number))
        assert eval(str(ours), {"jaxaug": ja}) == ours and ours.transforms


def test_every_rule_for_a_transform_has_cases():
    kinds = {name for name in RULES if issubclass(getattr(al, name, type), al.BasicTransform)}
    assert kinds - CASES.keys() <= {"NoOp", "SquareSymmetry", "ToTensorV2"}


def test_the_call_is_as_short_as_a_person_would_write_it():
    blurs = al.OneOf([al.Blur(7, p=0.3), al.MotionBlur(p=0.1), al.NoOp(p=0.1)], p=0.2)
    boxes = al.BboxParams("coco", min_visibility=0.3)
    ours = ja.convert(al.Compose([al.HorizontalFlip(), blurs, al.Normalize()], boxes))
    assert str(ours).splitlines() == [
        "jaxaug.Chain(",
        "    jaxaug.HorizontalFlip(),",
        "    jaxaug.OneOf(",
        "        jaxaug.Blur(),",
        "        jaxaug.MotionBlur(shifted=True, p=1.0),",
        "        jaxaug.Identity(),",
        "        weights=(0.3, 0.1, 0.1),",
        "        p=0.2,",
        "    ),",
        "    jaxaug.Normalize(),",
        "    targets=jaxaug.Targets(",
        "        box_format='xywh',",
        "        box_units='pixels',",
        "        min_box_share=0.3,",
        "        min_box_side=0.0,",
        "    ),",
        ")",
    ]


def test_probabilities_nest_as_they_do_there():
    invert, flip, grey = al.InvertImg(p=0.1), al.VerticalFlip(p=0.6), al.ToGray(p=0.4)
    forced = al.OneOf(
        [invert, al.Sequential([flip, grey], p=0.2), al.SomeOf([flip], 1, p=0.3)], p=0.8
    )
    theirs = al.Compose([forced, al.OneOrOther(grey, al.Solarize(), p=0.9)], p=0.7, seed=0)
    assert distances(lambda image: theirs(image=image)["image"], ja.convert(theirs)).max() < LIMIT


@pytest.mark.parametrize("form", ["pascal_voc", "coco", "yolo", "albumentations"])
def test_boxes_keep_their_format_and_further_targets_move(form):
    params = al.BboxParams(form, min_area=20)
    steps = [al.HorizontalFlip(p=1), al.Crop(0, 0, 30, 20)]
    theirs = al.Compose(steps, params, additional_targets={"depth": "mask"})
    shares = np.float32([[0.5, 0.1, 0.9, 0.5], [0.1, 0.1, 0.3, 0.4], [0, 0.1, 0.26, 0.9]])
    bounds = al.core.bbox_utils.convert_bboxes_from_albumentations
    boxes = shares if form == "albumentations" else bounds(shares, form, (20, 40))
    sample = {"image": noise(20, 40, 3), "depth": noise(20, 40, seed=1)}
    expected, found = (
        theirs(**sample, bboxes=boxes),
        ja.convert(theirs)(KEY, sample | {"boxes": boxes}),
    )
    assert len(expected["bboxes"]) == 1 and np.array_equal(found["depth"], expected["depth"])
    np.testing.assert_allclose(found["boxes"][found["box_valid"]], expected["bboxes"], atol=1e-3)


def test_all_that_has_no_equal_is_refused_by_name_at_once():
    class Mine(al.Blur):
        pass

    area = al.Resize(8, 8, interpolation=cv2.INTER_AREA)
    steps = [al.RandomRain(), al.OneOf([al.Blur(), al.Emboss()]), area, Mine(), al.MedianBlur(9)]
    steps += [al.Rotate(crop_border=True), al.Perspective(fill=9), al.Affine(border_mode=4)]
    with pytest.raises(ja.InputError) as error:
        ja.convert(al.Compose(steps, keypoint_params=al.KeypointParams("yx")))
    named = "RandomRain; Emboss; Resize (cv2.INTER_AREA); Mine; MedianBlur (size must be"
    others = (
        "Rotate (crop_border=True)",
        "Perspective (fill=9",
        "Affine (a reflecting",
        "format='yx'",
    )
    assert [x for x in (named, *others) if x not in str(error.value)] == []


def test_an_order_that_jaxaug_cannot_run_is_refused():
    with pytest.raises(ja.InputError, match="Blur needs unnormalised pixels"):
        ja.convert([al.Normalize(), al.Blur()])


def test_its_transform_in_a_chain_and_its_names_point_to_convert():
    with pytest.raises(ja.InputError, match=r"pass it through jaxaug\.convert"):
        ja.Chain(al.Blur())
    with pytest.raises(AttributeError, match=r"The nearest is jaxaug\.Affine"):
        _ = ja.ShiftScaleRotate
    with pytest.raises(ImportError, match=r"The nearest is jaxaug\.Chain"):
        from jaxaug import Compose  # noqa: F401
    kinds = (al.BasicTransform, al.BaseCompose)
    for name, kind in vars(al).items():
        if isinstance(kind, type) and issubclass(kind, kinds) and name not in ja.__all__:
            with pytest.raises(AttributeError, match=r"jaxaug\.convert"):
                getattr(ja, name)


def test_each_nearest_name_is_one_of_ours():
    for ours in foreign_names._OURS.values():
        assert re.match(r"\w+", ours)[0] in ja.__all__ or ours.startswith("data.")
