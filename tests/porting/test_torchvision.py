"""`convert` on torchvision, which `.ci/slim` installs. `make parity` has the draws."""

import jax
import numpy as np
import pytest
from PIL import Image

import jaxaug as ja

torch = pytest.importorskip("torch")
v1 = pytest.importorskip("torchvision.transforms")
v2 = pytest.importorskip("torchvision.transforms.v2")
cases = pytest.importorskip("torchvision_cases")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_the_result_prints_as_code_that_gives_it_again_and_v1_gives_what_v2_does():
    first, second = cases.pipelines(v1), cases.pipelines(v2) | cases.presets()
    for name, theirs in second.items():
        ours = ja.convert(theirs)
        assert eval(str(ours), {"jaxaug": ja}) == ours and ours.transforms, name
        if name in first:  # which takes no masks
            plain = [vars(step) | {"mask_fill": 0, "_written": 0} for step in ours.transforms]
            steps = ja.convert(first[name]).transforms
            assert [vars(step) | {"mask_fill": 0, "_written": 0} for step in steps] == plain, name


def test_the_presets_are_the_calls_that_a_person_would_write():
    cut, flip = ja.Targets(min_box_share=0), ja.HorizontalFlip()
    policy, erasing = ja.TrivialAugmentWide(interpolation="bilinear"), ja.RandomErasing(0.1)
    jitter = ja.ScaleJitter(height=64, fill=(123, 117, 104), mask_fill=0)
    expected = {
        "classification": [ja.RandomResizedCrop(32), flip, policy, ja.Normalize(), erasing],
        "detection, lsj": [jitter, flip, ja.ByteToFloat()],
        "segmentation": [
            flip,
            ja.RandomScaleCrop(48, short_side=(26, 103), mask_fill=255),
            ja.Normalize(),
        ],
    }
    for name, steps in expected.items():
        assert ja.convert(cases.presets()[name]) == ja.Chain(*steps, targets=cut)


def test_an_evaluation_pipeline_gives_its_values(photos):
    steps = [
        v1.Resize(60),
        v1.CenterCrop(50),
        v1.ToTensor(),
        v1.Pad(2, 0.5),
        v1.RandomSolarize(0.7, 1),
    ]
    theirs = v1.Compose([*steps, v1.Normalize(0.5, 0.25)])
    expected = theirs(Image.fromarray(photos[0])).permute(1, 2, 0).numpy()
    found = ja.convert(theirs)(jax.random.key(0), photos[0])
    assert np.mean(np.abs(found - expected) < 1.01 * 4 / 255) > 0.99


def test_antialias_counts_only_where_the_step_gets_tensors():
    resize = v1.Resize(8, antialias=False)
    steps = ja.convert([v1.Compose([resize]), v1.ToTensor(), resize]).transforms
    assert (steps[0].antialias, steps[2].antialias) == (True, False)


def test_a_choice_of_the_two_mixes_is_one_mix():
    mixes = v2.RandomChoice([v2.CutMix(num_classes=5), v2.MixUp(alpha=0.2, num_classes=5)], [1, 3])
    assert ja.convert(mixes) == ja.Chain(ja.MixUpCutMix(0.2, 1, 0.25, num_classes=5))


def test_all_that_has_no_equal_is_refused_by_name_at_once():
    steps = [v2.RandomZoomOut(), v2.RandomIoUCrop(), v2.RandomShortestSize((4, 8)), v2.Lambda(abs)]
    steps += [
        v2.RandomRotation(9, expand=True),
        v2.Resize(8, max_size=9),
        v2.RandomResize(4, 8),
        abs,
    ]
    with pytest.raises(ja.InputError) as error:
        ja.convert(v2.Compose(steps))
    names = [type(step).__name__ + " (" for step in steps[:-1]]
    assert [
        x for x in (*names, "expand=True", "max_size=9", "; abs") if x not in str(error.value)
    ] == []


def test_each_of_its_names_is_ours_or_points_to_convert():
    for name, kind in (vars(v1) | vars(v2)).items():
        if isinstance(kind, type) and name not in ja.__all__:
            with pytest.raises(AttributeError, match=r"jaxaug\.convert"):
                getattr(ja, name)
