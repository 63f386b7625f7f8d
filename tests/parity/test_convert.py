"""Each transform that `convert` takes, over thousands of draws, against the original."""

import random

import albumentations as al
import jax
import numpy as np
import pytest
import torch
from agreement import LIMIT, SIZE, distances, target_distances
from albumentations_cases import CASES, pipeline_of
from PIL import Image
from torchvision import models, transforms, tv_tensors
from torchvision.transforms import v2
from torchvision_cases import pipelines, presets

import jaxaug as ja

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CALLS = [(name, number) for name, calls in CASES.items() for number in range(len(calls))]
DUAL = [call for call in CALLS if issubclass(getattr(al, call[0]), al.DualTransform)]
V1, V2 = pipelines(transforms), pipelines(v2) | presets()
MOVING = [
    "Flip",
    "Resize",
    "Crop",
    "Pad",
    "Rotation",
    "Affine",
    "Perspective",
    "Elastic",
    "detection",
    "segmentation",
]
TAKE_NO_BOXES = "RandomCrop-2", "Pad-1"  # torchvision refuses them beside a mirrored border


@pytest.fixture(autouse=True)
def seeded():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    random.seed(0)


@pytest.mark.parametrize(("name", "number"), CALLS)
def test_the_pixels_of_albumentations(name, number, record_property):
    theirs = pipeline_of(name, number)
    found = distances(lambda image: np.atleast_3d(theirs(image=image)["image"]), ja.convert(theirs))
    record_property("distances", found.tolist())
    assert found.max() < LIMIT


@pytest.mark.parametrize(("name", "number"), DUAL)
def test_the_masks_and_boxes_of_albumentations(name, number, record_property):
    theirs = pipeline_of(name, number, bbox_params=al.BboxParams("pascal_voc"))
    try:
        ours = ja.convert(theirs)
    except ja.InputError as error:
        assert "reflecting border" in str(error)
        return

    def moved(image, mask, boxes):
        result = theirs(image=image, mask=mask, bboxes=boxes)
        return result["mask"], result["bboxes"]

    record_property("distances", (found := target_distances(moved, ours)).tolist())
    assert found.max() < LIMIT


def on_pillow(theirs, with_box=False):
    def run(image):
        box = tv_tensors.BoundingBoxes([[9, 9, 30, 30]], format="XYXY", canvas_size=SIZE)
        photo = Image.fromarray(image)
        result = theirs(photo, box)[0] if with_box else theirs(photo)
        return result.permute(1, 2, 0).numpy() if torch.is_tensor(result) else np.atleast_3d(result)

    return run


@pytest.mark.parametrize(("version", "name"), [*((1, x) for x in V1), *((2, x) for x in V2)])
def test_the_pixels_of_torchvision(version, name, record_property):
    theirs = (V1 if version == 1 else V2)[name]
    found = distances(on_pillow(theirs, with_box="detection" in name), ja.convert(theirs))
    record_property("distances", found.tolist())
    assert found.max() < LIMIT


@pytest.mark.parametrize(
    "name", [x for x in V2 if any(word in x for word in MOVING) and x not in TAKE_NO_BOXES]
)
def test_the_masks_and_boxes_of_torchvision(name, record_property):
    def moved(image, mask, boxes):
        boxes = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=SIZE)
        _, mask, boxes = V2[name](Image.fromarray(image), tv_tensors.Mask(mask), boxes)
        return mask.numpy(), boxes[(boxes[:, 2:] - boxes[:, :2] >= 1).all(1)].numpy()

    record_property("distances", (found := target_distances(moved, ja.convert(V2[name]))).tolist())
    assert found.max() < LIMIT


@pytest.mark.parametrize(
    "weights",
    [
        models.ResNet50_Weights.IMAGENET1K_V2,
        models.EfficientNet_B0_Weights.DEFAULT,
        models.detection.FasterRCNN_ResNet50_FPN_Weights.DEFAULT,
        models.segmentation.FCN_ResNet50_Weights.DEFAULT,
    ],
    ids=str,
)
def test_the_preset_of_a_models_weights(weights, photos):
    theirs = weights.transforms()  # which downloads nothing
    found = ja.convert(theirs)(jax.random.key(0), photos[0])
    assert np.mean(np.abs(found - on_pillow(theirs)(photos[0])) < 0.02) > 0.995


def test_the_measures_tell_a_line_by_line_port_from_the_original():
    theirs = al.Compose([al.OneOf([al.Blur(7, p=0.2), al.ToGray(p=0.1)], p=1)], seed=0)
    ported = ja.OneOf(ja.Blur(7, p=0.2), ja.RandomGrayscale(0.1))
    assert distances(lambda image: theirs(image=image)["image"], ported).max() > 0.5
