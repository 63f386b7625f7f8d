"""Transforms written outside the package. Squeeze, Dim and Half are the manual's own code."""

import dataclasses
import re
import sys

import cv2
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from compiled_text import gathers_and_scatters
from PIL import Image
from scipy import stats
from support import (
    COUNTS_GATHERS,
    ROOT,
    assert_matches,
    assert_share,
    difference,
    equations,
    shard_map,
    share_within,
)

import jaxaug
from jaxaug import Chain, InputError, augment_batch, explain

pytestmark = pytest.mark.all_platforms

KEY = jax.random.key(3)
_BLOCKS = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/writing-transforms.md").read_text(), re.S
)
MANUAL = _BLOCKS[0] + _BLOCKS[2].partition("assert")[0]
exec(MANUAL, _names := {"__name__": __name__})
Squeeze, Dim, Half = (_names[name] for name in ("Squeeze", "Dim", "Half"))
IMAGES = jaxaug.sample_photos((30, 44))
TILTED = np.array([[0.9, 0.1, 3], [-0.05, 1.1, 1], [0.004, -0.003, 1]])


@dataclasses.dataclass(frozen=True)
class Fixed(jaxaug.GeometricTransform):
    rows: tuple = tuple(map(tuple, TILTED))

    def sample(self, rng):
        return {}

    def matrix(self, params, size):
        return self.rows


def params_of(transform, name, images=IMAGES):
    steps = (record.steps for record in explain(KEY, images, transform))
    return [next((s.strength[name] for s in each if name in s.strength), None) for each in steps]


def pillow(image, matrix, resample=Image.BILINEAR, fill=128):
    back = np.linalg.inv(matrix)
    coefficients = (back / back[2, 2]).ravel()[:8]
    picture = Image.fromarray(image)
    size, color = picture.size, (fill,) * 3
    return picture.transform(size, Image.PERSPECTIVE, coefficients, resample, fillcolor=color)


def gathers(transform):
    program = jax.make_jaxpr(lambda x: augment_batch(KEY, x, transform, strategy="vmap"))(IMAGES)
    return sum(each.primitive.name == "gather" for each in equations(program.jaxpr))


@pytest.mark.parametrize("strategy", ["map", "vmap", "tpu"])
def test_every_strategy_gives_pillows_warp_and_numpys_colors(strategy):
    transform = Chain(Squeeze(0.5), Fixed(), Dim())
    result = augment_batch(KEY, IMAGES, transform, strategy=strategy)
    params = params_of(transform, "factor"), params_of(transform, "by")
    assert len(set(params[0])) == len(IMAGES)
    for ours, image, factor, by in zip(result, IMAGES, *params, strict=True):
        warped = np.float32(pillow(image, TILTED @ np.diag([factor, 1, 1])))
        assert_matches("warp", ours, np.clip(warped - by, 0, 255))


@COUNTS_GATHERS
def test_a_tpu_gathers_nothing_for_them():
    transform = Chain(Fixed(), jaxaug.RandAugment(1, layers=["Rotate", Squeeze(), Dim()]))
    step = jax.jit(lambda batch: augment_batch(KEY, batch, transform, strategy="tpu"))
    lowered = step.trace({"image": IMAGES, "mask": IMAGES[..., 0]}).lower(
        lowering_platforms=("tpu",)
    )
    assert gathers_and_scatters(lowered.as_text()) == 0


def test_p_leaves_the_other_images_as_they_were():
    images = np.tile(IMAGES[:1, :6, :8], (400, 1, 1, 1))
    for transform in (Squeeze(0.9, p=0.3), Dim(p=0.3), jaxaug.OneOf(Squeeze(0.9, p=0.3))):
        applied = np.array([bool(record.steps) for record in explain(KEY, images, transform)])
        same = (augment_batch(KEY, images, transform) == images).all(axis=(1, 2, 3))
        assert_share(applied, 0.3)
        assert same[~applied].all() and same[applied].mean() < 0.05


@COUNTS_GATHERS
def test_neighbours_resample_once_and_round_once():
    assert gathers(Chain(Squeeze(), jaxaug.Rotate(), Fixed())) == gathers(Squeeze()) > 0
    there_and_back = Chain(
        Dim(), jaxaug.RandomBrightness((0.01, 0.01)), jaxaug.RandomBrightness((100, 100))
    )
    by = params_of(there_and_back, "by")[0]
    result = augment_batch(KEY, IMAGES, there_and_back)[0]
    assert difference(result, np.clip(IMAGES[0] - by, 0, 255)).max() <= 0.51


def test_every_target_follows_a_perspective_and_comes_back():
    y, x = np.indices(IMAGES.shape[1:3]) + 0.5
    corners = np.float32([[[8, 6], [30, 6], [30, 20], [8, 20]]])
    sample = {"image": IMAGES[0], "mask": np.uint8(x // 6 + y // 5 * 9), "dense": np.float32(x + y)}
    sample |= {"boxes": np.float32([[8, 6, 30, 20]]), "keypoints": corners, "contours": corners}
    moved = Fixed()(KEY, sample)
    points = cv2.perspectiveTransform(corners, TILTED)
    assert difference(moved["keypoints"], points).max() < 1e-3
    assert difference(moved["contours"], points).max() < 1e-3
    assert difference(moved["boxes"][0], [*points[0].min(0), *points[0].max(0)]).max() < 0.01
    mask = np.array(pillow(np.dstack([sample["mask"]] * 3), TILTED, Image.NEAREST, 255))[..., 0]
    assert share_within(moved["mask"], mask, 0) > 0.995
    origins = cv2.perspectiveTransform(np.dstack([x, y]), np.linalg.inv(TILTED)).sum(axis=-1)
    assert difference(moved["dense"], origins)[8:22, 10:30].max() < 1e-3

    back = jaxaug.invert(KEY, moved, Fixed(), IMAGES.shape[1:3])
    assert difference(back["keypoints"], corners).max() < 1e-3
    assert difference(back["dense"], sample["dense"])[6:20, 8:30].max() < 0.01


@pytest.mark.parametrize("scale", [1, -3])
def test_a_mirror_is_exact_and_swaps_pairs_whatever_the_matrixs_scale(scale):
    mirror = Fixed(((-scale, 0, 44 * scale), (0, scale, 0), (0, 0, scale)))
    sample = {"image": IMAGES[0], "keypoints": np.float32([[4, 5], [10, 6]])}
    targets = jaxaug.Targets(flip_pairs=[(0, 1)])
    moved = mirror(KEY, sample, targets=targets)
    assert np.array_equal(moved["image"], IMAGES[0, :, ::-1])
    assert difference(moved["keypoints"], [[34, 6], [40, 5]]).max() < 1e-4
    back = jaxaug.invert(KEY, moved, mirror, (30, 44), targets=targets)
    assert difference(back["keypoints"], sample["keypoints"]).max() < 1e-4


def test_what_lies_behind_the_horizon_is_not_shown():
    steep = Fixed(((1, 0, -30), (0, 1, -20), (0.05, 0.05, -0.85)), fill=7)
    points = {"image": IMAGES[0], "keypoints": np.float32([[2, 2]])}  # its depth is below 0
    moved = steep(KEY, points)
    assert not moved["keypoint_visible"][0] and (moved["image"][27, 43] == 7).all()


def test_explain_prints_the_params_in_order_and_replays_them_at_another_size():
    class Many(jaxaug.ColorTransform):
        def sample(self, rng):
            shown = {"z": 2, "gains": jnp.arange(6) / 2, "a": rng.integers(1) == 0}
            return shown | {"key": rng.key(), "_hidden": 1}

        def color(self, params, image):
            return image

    assert str(explain(KEY, IMAGES, Many())[0]) == "Many(z=2, gains=[0, 0.5, 1, 1.5, ...], a=1)"
    record = explain(KEY, IMAGES, Squeeze(0.5))[2]
    other = jaxaug.sample_photos(40)[1]
    factor = record.steps[0].strength["factor"]
    assert_matches("warp", record.replay(other), pillow(other, np.diag([factor, 1, 1])))


@pytest.mark.parametrize(
    ("make", "resample", "fill"),
    [
        (lambda *own: jaxaug.OneOf(jaxaug.layers.rotate, *own), Image.BILINEAR, 128),
        (lambda *own: jaxaug.RandomLayers(["rotate", *own], 1, 1), Image.BILINEAR, 128),
        (lambda *own: jaxaug.RandAugment(1, layers=["Rotate", *own]), Image.NEAREST, 0),
    ],
    ids=["OneOf", "RandomLayers", "RandAugment"],
)
@pytest.mark.parametrize("strategy", ["map", "vmap"])
@COUNTS_GATHERS
def test_a_switch_shares_its_one_warp_with_them(make, resample, fill, strategy):
    transform, images = make(Squeeze(0.5), Fixed(), Dim()), np.tile(IMAGES, (6, 1, 1, 1))
    assert gathers(transform) == gathers(make(Dim()))
    batch = {"image": images, "mask": images[..., 0]}
    result, seen = augment_batch(KEY, batch, transform, strategy=strategy), set()
    for i, record in enumerate(explain(KEY, images, transform)):
        [(name, params)], picture = record.steps, Image.fromarray(images[i])
        seen.add(name.lower())
        if name == "Dim":
            expected = np.clip(images[i] - params["by"], 0, 255)
        elif "degrees" in params:
            expected = picture.rotate(params["degrees"], resample, fillcolor=(fill,) * 3)
        else:
            matrix = np.diag([params["factor"], 1, 1]) if params else TILTED
            expected = pillow(images[i], matrix, resample, fill)
        assert_matches("warp", result["image"][i], expected)
        if resample == Image.NEAREST and name != "Dim":
            known = result["mask"][i] != 255
            assert np.array_equal(result["mask"][i][known], result["image"][i, ..., 0][known])
    assert seen == {"rotate", "squeeze", "fixed", "dim"}


def test_a_policy_keeps_a_fill_that_was_asked_for_and_tosses_its_coin():
    policy = jaxaug.RandAugment(1, preset="timm", p=1, layers=[Fixed(fill=9)])
    images = np.tile(IMAGES, (2, 1, 1, 1))
    coins = params_of(policy, "bicubic", images)
    assert set(coins) == {0, 1}
    for ours, image, coin in zip(augment_batch(KEY, images, policy), images, coins, strict=True):
        assert_matches(
            "warp", ours, pillow(image, TILTED, [Image.BILINEAR, Image.BICUBIC][int(coin)], 9)
        )


def test_they_run_under_shard_map_with_a_traced_field():
    class Tint(Dim):
        def color(self, params, image):
            return image * jnp.square(np.float32([[[1, 0.9, 0.5]]]))

    def transform(most):
        return Chain(Squeeze(most), jaxaug.OneOf(Fixed(), Tint()), Dim())

    def step(images, most):
        return augment_batch(KEY, images, transform(most), axis_name="data")

    mesh, split = jax.sharding.Mesh(jax.devices(), "data"), jax.sharding.PartitionSpec("data")
    sharded = jax.jit(
        shard_map(step, mesh=mesh, in_specs=(split, jax.sharding.PartitionSpec()), out_specs=split)
    )
    alone = augment_batch(KEY, IMAGES, transform(0.5))
    assert share_within(sharded(IMAGES, 0.5), alone, 1) > 0.999


def test_a_change_of_size_is_antialiased_as_pillows_resize():
    theirs = Image.fromarray(IMAGES[0]).resize((22, 15), Image.BILINEAR)
    assert difference(Half()(KEY, IMAGES[0]), theirs).max() <= 1


def test_an_elastic_field_shows_what_lies_further_on():
    class Drift(jaxaug.GeometricTransform):
        def sample(self, rng):
            return {}

        def displacements(self, params, size):
            return np.tile([3, 1], (2, 2, 1)), 50

    assert np.array_equal(Drift()(KEY, IMAGES[0])[:-1, :-3], IMAGES[0, 1:, 3:])


def test_averages_reach_color():
    class Flat(Dim):
        def averages(self, params, image):
            return {"red": image[..., 0]}

        def color(self, params, image):
            return jnp.full_like(image, params["red"])

    assert (Flat()(KEY, IMAGES[0]) == round(IMAGES[0, ..., 0].mean())).all()


def test_a_mix_gets_the_batch_and_any_labels():
    class Swap(jaxaug.BatchTransform):
        def sample(self, rng):
            return {}

        def mix(self, params, batch, context):
            return {name: values[::-1] for name, values in batch.items()}

    result = augment_batch(KEY, {"image": IMAGES, "label": np.arange(4)}, Swap())
    assert np.array_equal(result["image"], IMAGES[::-1]) and list(result["label"]) == [3, 2, 1, 0]
    with pytest.raises(InputError, match=r"Swap .* cannot carry 'mask'"):
        augment_batch(KEY, {"image": IMAGES, "mask": IMAGES[..., 0]}, Swap())


def test_a_subclass_of_a_built_in_may_build_on_its_matrix():
    class Further(jaxaug.Translate):
        def matrix(self, params, size):
            return super().matrix(params, size) @ super().matrix(params, size)

    assert np.array_equal(Further(x=(2, 2))(KEY, IMAGES[0])[:, 4:], IMAGES[0, :, :-4])


def test_the_rng_gives_independent_numbers_of_each_distribution():
    class All(Dim):
        def sample(self, rng):
            params = {"each": rng.uniform(jnp.zeros(2), 1), "log": rng.between((1, 9), log=True)}
            keys = {"_keys": jnp.stack([jax.random.uniform(rng.key()) for _ in range(2)])}
            return params | keys | {"normal": rng.normal(3, 2), "whole": rng.integers(-1, 2)}

    params = jax.vmap(All()._params_for)(jax.random.split(KEY, 4000)).params
    uniforms = [*params["each"].T, *params["_keys"].T, np.log(params["log"]) / np.log(9)]
    uniforms.append(stats.norm(3, 2).cdf(params["normal"]))
    assert all(stats.kstest(values, "uniform").pvalue > 1e-4 for values in uniforms)
    assert np.abs(np.corrcoef([*uniforms, params["whole"]]) - np.eye(7)).max() < 0.07
    for value in (-1, 0, 1):
        assert_share(params["whole"] == value, 1 / 3)


@pytest.mark.whole
def test_a_config_names_them_from_the_current_folder(tmp_path, monkeypatch):
    from jaxaug.train.config import Config

    (tmp_path / "my_transforms.py").write_text(MANUAL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    squeeze = {"type": "my_transforms:Squeeze", "most": 0.4, "p": {"start": 0, "end": 1}}
    layers = {"type": "RandAugment", "layers": ["Rotate", "my_transforms:Dim"]}
    built = Config.parse({"augment": [squeeze, layers]}, "a.yaml").transform(None, 0.5).transforms
    module = sys.modules.pop("my_transforms")
    assert built[0] == module.Squeeze(0.4, p=0.5) and built[1].layers[1] == module.Dim()
    with pytest.raises(InputError, match=r"augment.0: .*no option 'mots'. Did you mean 'most'"):
        Config.parse({"augment": [{"type": "my_transforms:Squeeze", "mots": 1}]}, "a.yaml")


@pytest.mark.parametrize(
    ("name", "message"),
    [("nowhere:A", "Cannot import"), ("os:Nothing", "Cannot import"), ("os:getcwd", "no class")],
)
@pytest.mark.whole
def test_a_config_refuses_a_name_that_is_no_transform(name, message):
    from jaxaug.train.config import Config

    with pytest.raises(InputError, match=f"a.yaml: augment.0: .*{message}"):
        Config.parse({"augment": [name]}, "a.yaml")


def _returning(value):
    return lambda self, *arguments: value


def _own_init(self, most=0.1):
    self.amount = most


@pytest.mark.parametrize(
    ("base", "members", "message"),
    [
        (jaxaug.GeometricTransform, {}, "needs a method sample"),
        (jaxaug.GeometricTransform, {"sample": _returning({})}, "needs a method matrix"),
        (jaxaug.ColorTransform, {"sample": _returning({})}, "needs a method color"),
        (jaxaug.BatchTransform, {"sample": _returning({})}, "needs a method mix"),
        (jaxaug.Transform, {}, "must derive from"),
        (Squeeze, {"sample": _returning(0.5)}, "sample must return a dict"),
        (Squeeze, {"sample": _returning({"factor": "big"})}, "sample must return arrays"),
        (Squeeze, {"sample": _returning({"facter": 1})}, r"reads 'factor'.*\['facter'\]"),
        (Squeeze, {"matrix": _returning(np.eye(2, 3))}, r"\(3, 3\), got .* \(2, 3\)"),
        (Squeeze, {"matrix": _returning(None)}, r"\(3, 3\), got .*(NoneType|shape \(\))"),
        (Squeeze, {"coefficients": _returning((1, 0, 0))}, r"shape \(6,\)"),
        (Squeeze, {"displacements": _returning(np.zeros((2, 2, 2)))}, "knots, spacing"),
        (Squeeze, {"displacements": _returning((np.zeros((4, 5)), 8))}, r"\(4, 5, 2\)"),
        (Squeeze, {"output_size": _returning((3.5, 4))}, "output_size must be a whole number"),
        (Squeeze, {"__init__": _own_init}, "must be a @dataclasses.dataclass"),
        (Dim, {"color": lambda self, params, image: image[..., 0]}, r"\(30, 44, 3\), got"),
        (Dim, {"averages": _returning({"mean": 3.0})}, r"averages .* \(30, 44\)"),
    ],
)
def test_a_mistake_names_the_class(base, members, message):
    with pytest.raises(InputError, match=f"Mine.*{message}"):
        augment_batch(KEY, IMAGES, type("Mine", (base,), members)())


def test_a_change_of_size_must_reach_every_image():
    with pytest.raises(InputError, match=r"Half changes the size .* p must be 1"):
        Half(p=0.5)(KEY, IMAGES[0])
    with pytest.raises(InputError, match=r"Half changes the size .* directly in a Chain"):
        jaxaug.OneOf(Half(), Dim())(KEY, IMAGES[0])


def test_the_bases_show_only_what_a_user_writes_or_sets():
    shared = {"name", "output_size", "p", "sample"}
    assert {n for n in dir(Dim) if n[0] != "_"} == shared | {"averages", "color", "other_channels"}
    geometric = {"matrix", "coefficients", "displacements", "in_pixels", "fill", "interpolation"}
    geometric |= {"offsets", "mask_fill"}
    assert {n for n in dir(Half) if n[0] != "_"} == shared | geometric
