"""Holds the policies to values that `make parity-record` took from torchvision and timm."""

import json
from pathlib import Path

import numpy as np
import pytest
from policy_cases import POLICIES, digest, layers_of, our_pixels, pattern

import jaxaug
from jaxaug.policies.auto_augment_pairs import PAIRS

RECORDED = json.loads(Path(__file__).with_name("recorded.json").read_text())


@pytest.mark.parametrize("name", POLICIES)
def test_layers_give_the_recorded_pixels(name):
    cases = [case.split() for case in RECORDED["pixels"] if case.split()[0] == name]
    assert {layer for _, layer, *_ in cases} == set(layers_of(name, "bilinear"))
    for case in cases:
        ours = our_pixels(name, case[1], int(case[2]), int(case[3]), pattern(), "bilinear")
        expected = RECORDED["pixels"][" ".join(case)]
        np.testing.assert_allclose(digest(ours), expected, atol=1, err_msg=" ".join(case))


@pytest.mark.parametrize("spec", RECORDED["weights"])
def test_timms_weighted_sets(spec):
    policy = jaxaug.RandAugment.from_timm(spec)
    shares = np.array(policy.weights) / sum(policy.weights)
    ours = {layer.name: share for layer, share in zip(policy._options, shares, strict=True)}
    assert ours == pytest.approx(RECORDED["weights"][spec], abs=1e-5)


def test_auto_augments_pairs():
    for name, pairs in RECORDED["pairs"].items():
        assert PAIRS[name] == tuple(tuple((n, p, i or 0) for n, p, i in pair) for pair in pairs)
