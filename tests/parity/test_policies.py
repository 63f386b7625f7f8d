"""Our policies against the libraries that define them: `make parity`."""

import collections
from unittest import mock

import jax
import numpy as np
import pytest
import references
import torch
from PIL import Image
from policy_cases import POLICIES, layers_of, our_pixels, tolerance
from scipy import stats
from support import assert_matches, difference, draws, joined, load, placements, shared_data
from torchvision.transforms import v2

import jaxaug

COUNT, SIDE = 8000, 224


@pytest.mark.parametrize("name", POLICIES)
def test_every_layer_level_and_sign_gives_the_same_pixels(photos, name):
    is_timm = name.startswith("rand")
    reference = references.timm_pixels if is_timm else references.torchvision_pixels
    theirs = (
        references.torchvision_layers(name)
        if not is_timm
        else map(references.our_name, references.timm_policy(name).ops)
    )
    assert set(layers_of(name, "nearest")) == set(theirs)
    for layer in layers_of(name, "nearest"):
        warps = layer.startswith(("Shear", "Translate", "Rotate"))
        # torchvision has no bicubic warp for tensors, which its AugMix uses.
        kinds = ("nearest", "bilinear", "bicubic")[: (2 if name == "AugMix" else 3) if warps else 1]
        for interpolation in kinds:
            for level in range(POLICIES[name][2] + 1):
                for sign in (1, -1):
                    case = name, layer, level, sign, photos[level % 4], interpolation
                    try:
                        assert_matches(tolerance(layer), our_pixels(*case), reference(*case))
                    except AssertionError:
                        pytest.fail(f"{layer} at level {level}, sign {sign}, {interpolation}")


def our_draws(transform, torchvision_units):
    batch = np.broadcast_to(np.uint8(0), (COUNT, SIDE, SIDE, 3))
    drawn = []
    for record in jaxaug.explain(jax.random.key(0), batch, transform):
        drawn.append([])
        for name, strength in record.steps:
            value = next(iter(strength.values()), 0.0)
            if torchvision_units and name.startswith("Translate"):
                value = int(value * (SIDE if "share" in strength else 1) * (1 + 1e-6))
            if name not in ("AugMix", "chain"):
                drawn[-1].append((name, value))
    return drawn


def assert_same_counts(ours, theirs):
    counts = collections.Counter(ours), collections.Counter(theirs)
    common = [key for key in counts[0] | counts[1] if counts[0][key] + counts[1][key] >= 20]
    table = [
        [c[key] for key in common] + [c.total() - sum(c[key] for key in common)] for c in counts
    ]
    table = np.array(table)[:, np.sum(table, axis=0) > 0]
    assert stats.chi2_contingency(table).pvalue > 1e-4


def assert_same_draws(ours, theirs, solarize_scale=1, dtype=np.float64):
    assert_same_counts(map(len, ours), map(len, theirs))
    assert_same_counts(*([tuple(n for n, _ in image[:2]) for image in d] for d in (ours, theirs)))
    for layer in {name for image in ours + theirs for name, _ in image}:
        a, b = (
            np.array([v for image in d for n, v in image if n == layer]) for d in (ours, theirs)
        )
        if layer == "Solarize":
            b = np.ceil((b * solarize_scale).astype(dtype))  # the first level that is inverted
        assert stats.ks_2samp(np.round(a + 1e-6, 3), np.round(b + 1e-6, 3)).pvalue > 1e-5, layer


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("RandAugment", {}),
        ("RandAugment", {"num_ops": 3, "magnitude": 21}),
        ("TrivialAugmentWide", {}),
        *(("AutoAugment", {"policy": policy}) for policy in v2.AutoAugmentPolicy),
        ("AugMix", {}),
        ("AugMix", {"severity": 10, "mixture_width": 2, "chain_depth": 2}),
    ],
)
def test_torchvision_draws_have_the_same_distribution(name, options):
    ours = getattr(jaxaug, name)(**{k: getattr(v, "value", v) for k, v in options.items()})
    theirs = references.torchvision_draws(name, COUNT, SIDE, **options)
    compared_in = np.float32 if name == "AugMix" else np.float64  # tensors, or Pillow
    assert_same_draws(our_draws(ours, True), theirs, 255, compared_in)


@pytest.mark.parametrize(
    "spec",
    [
        *("rand", "rand-m9-mstd0.5-inc1", "rand-m7-n3-p0.8-mstd101", "rand-m12-mstd2-mmax14-inc1"),
        *("rand-m5-tweights", "rand-m8-n3-mstd1-t3aw", "rand-m4-n1-p1-t3a"),
    ],
)
def test_timm_draws_have_the_same_distribution(spec):
    ours = our_draws(jaxaug.RandAugment.from_timm(spec), False)
    assert_same_draws(ours, references.timm_draws(spec, COUNT))


@pytest.mark.parametrize("alpha", [1.0, 0.3])
def test_augmix_weights_have_the_same_distribution(alpha):
    policy, sampled = v2.AugMix(alpha=alpha), []
    real = policy._sample_dirichlet
    torch.manual_seed(0)
    with mock.patch.object(
        policy, "_sample_dirichlet", lambda p: sampled.append(real(p)) or sampled[-1]
    ):
        policy(v2.functional.to_image(torch.zeros(60_000, 3, 2, 2, dtype=torch.uint8)))
    theirs = np.hstack([sampled[0][:, :1], sampled[0][:, 1:] * sampled[1]])
    ours = draws(jaxaug.AugMix(alpha=alpha), 60_000).weights
    assert stats.ks_2samp(ours, theirs).pvalue.min() > 1e-4


@pytest.mark.parametrize("shape", [(375, 500), (500, 200), (60, 900)])
def test_training_crops_have_torchvisions_areas_aspects_and_places(shape):
    ours = placements([shape] * COUNT)
    torch.manual_seed(0)
    image, sample = Image.new("L", shape[::-1]), v2.RandomResizedCrop.get_params
    theirs = np.array([sample(image, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(COUNT)])
    a, b = (np.c_[w[:, :2], w[:, 2] * w[:, 3], w[:, 3] / w[:, 2]] for w in (ours, theirs))
    assert stats.ks_2samp(a, b).pvalue.min() > 1e-4


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
def test_evaluation_crops_are_within_a_level_of_torchvisions(interpolation):
    folder = shared_data("imagenet_sample")
    ours = joined(load(folder / "labels.csv", size=224, interpolation=interpolation), "image")
    crop = v2.Compose([v2.Resize(256, v2.InterpolationMode(interpolation)), v2.CenterCrop(224)])
    theirs = [crop(Image.open(path).convert("RGB")) for path in sorted(folder.glob("*.JPEG"))]
    means = difference(ours, np.stack(theirs)).mean(axis=(1, 2, 3))
    print(f"{interpolation}: mean {means.mean():.3f} levels, worst image {means.max():.3f}")
    assert means.max() < 1
