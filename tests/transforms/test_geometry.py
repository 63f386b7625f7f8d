"""Geometric transforms at fixed parameters against Pillow, OpenCV and NumPy, and their fusion."""

import cv2
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image, ImageOps
from support import assert_matches, assert_share, difference, equations, noise, share_within

import jaxaug as ja
from jaxaug import Chain, InputError

KEY = jax.random.key(0)
GREY = (128,) * 3


def pillow(function):
    return lambda image: np.asarray(function(Image.fromarray(image)))


def drawn(transform, size, count):
    """The strength of the first step, for each of `count` keys."""
    params = jax.vmap(transform._params_for)(jax.random.split(KEY, count)).params
    return jax.device_get(jax.vmap(lambda each: transform.in_pixels(each, size))(params))


EXACT = {
    "VerticalFlip": (ja.VerticalFlip(1), np.flipud),
    "Rotate90": (ja.Rotate90(1), np.rot90),
    "Crop": (ja.Crop(3, 8, 50, 70), lambda x: x[3:53, 8:78]),
    "CenterCrop": (ja.CenterCrop(100, 64), lambda x: x[24:124, 74:138]),  # torchvision's corner
    "Pad": (
        ja.Pad((3, 1, 4, 2), fill=(9, 8, 7)),
        lambda x: cv2.copyMakeBorder(x, 1, 2, 3, 4, cv2.BORDER_CONSTANT, value=(9, 8, 7)),
    ),
    "Translate": (
        ja.Translate((5, 5), (-3, -3), fill="reflect"),
        lambda x: cv2.copyMakeBorder(x, 0, 3, 5, 0, cv2.BORDER_REFLECT)[3:, :-5],
    ),
    "a chain, with each step's own fill": (
        Chain(ja.Crop(9, 9, 40, 50), ja.Pad(2, fill=7), ja.layers.flipX, ja.Rotate90(3), ja.Pad(1)),
        pillow(
            lambda x: ImageOps.expand(
                ImageOps.mirror(ImageOps.expand(x.crop((9, 9, 59, 49)), 2, (7,) * 3)).rotate(
                    270, expand=True
                ),
                1,
            )
        ),
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_moves_by_whole_pixels_are_exact(photos, name):
    transform, reference = EXACT[name]
    assert np.array_equal(transform(KEY, photos[0]), reference(photos[0]))


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic"])
def test_rotate_is_pillows(photos, interpolation):
    kind = Image.Resampling[interpolation.upper()]
    expected = Image.fromarray(photos[1]).rotate(23, kind, fillcolor=GREY)
    assert_matches(
        "warp", ja.Rotate((23, 23), interpolation=interpolation)(KEY, photos[1]), expected
    )


def test_random_affine_is_opencvs_warp(photos):
    fixed = {"degrees": -20, "translate_x": 0.1, "translate_y": 0.1, "scale": 1.3, "shear_x": 10}
    transform = ja.RandomAffine(
        **{k: (v, v) for k, v in fixed.items()}, interpolation="bilinear", fill="reflect"
    )
    turn = cv2.getRotationMatrix2D((105, 74), 20, 1.3) + np.array([[0, 0, 21.1], [0, 0, 14.9]])
    lean = np.tan(np.radians(10))
    matrix = turn @ [[1, -lean, 74 * lean], [0, 1, 0], [0, 0, 1]]
    expected = cv2.warpAffine(photos[2], matrix, (211, 149), borderMode=cv2.BORDER_REFLECT)
    assert_matches("warp", transform(KEY, photos[2]), expected)


@pytest.mark.parametrize(
    ("size", "interpolation"),
    [
        ((100, 300), "bilinear"),
        ((20, 31), "bilinear"),
        ((200, 250), "bilinear"),
        ((90, 128), "bicubic"),
    ],
)
def test_resize_is_pillows_antialiased_one(photos, size, interpolation):
    expected = Image.fromarray(photos[0]).resize(
        size[::-1], Image.Resampling[interpolation.upper()]
    )
    ours = ja.Resize(size, interpolation=interpolation)(KEY, photos[0])
    # Pillow clips the cubic's overshoot between its two passes.
    assert share_within(ours, expected, 1) >= (1 if interpolation == "bilinear" else 0.995)


def test_a_letterbox_is_pillows_pad(photos):
    expected = ImageOps.pad(Image.fromarray(photos[0]), (128, 128), Image.BILINEAR, color=GREY)
    assert_matches("blend", ja.Resize(128, mode="letterbox", fill=128)(KEY, photos[0]), expected)


def test_a_resized_crop_is_pillows_resize_of_the_window_it_reports(photos):
    transform = ja.RandomResizedCrop(96, 120)
    results = ja.augment_batch(KEY, photos, transform)
    for photo, ours, record in zip(
        photos, results, ja.explain(KEY, photos, transform), strict=True
    ):
        top, left, height, width = record.steps[0].strength.values()
        window = left, top, left + width, top + height
        assert_matches(
            "blend", ours, Image.fromarray(photo).resize((120, 96), Image.BILINEAR, window)
        )


def test_resized_crops_have_torchvisions_mean_area():
    transform = ja.RandomResizedCrop(8)
    draws = jax.vmap(transform._params_for)(jax.random.split(KEY, 20_000))
    scales = jax.jit(jax.vmap(lambda draw: transform._moves(draw, (375, 500))[0].matrix))(draws)
    assert np.mean(scales[0] * scales[4]) * 64 / (375 * 500) == pytest.approx(0.434, abs=0.006)


def test_random_crops_reach_every_offset_of_the_padding_equally():
    image, transform = noise(4, 5, 3), ja.RandomCrop((4, 5), padding=1, fill=9)
    crops = np.asarray(ja.augment_batch(KEY, np.stack([image] * 3000), transform))
    padded = np.pad(image, [(1, 1), (1, 1), (0, 0)], constant_values=9)
    hits = [(crops == padded[y : y + 4, x : x + 5]).all((1, 2, 3)) for y, x in np.ndindex(3, 3)]
    assert np.any(hits, axis=0).all()
    for hit in hits:
        assert_share(hit, 1 / 9)


def test_ranges_are_covered_evenly_and_independently():
    strength = drawn(ja.RandomAffine(30, 0.1, (0.5, 1.5)), (100, 200), 5000)
    for name, ends in {
        "degrees": (-30, 30),
        "x": (-20, 20),
        "y": (-10, 10),
        "scale": (0.5, 1.5),
    }.items():
        assert (strength[name].min(), strength[name].max()) == pytest.approx(ends, rel=0.01)
        assert_share(strength[name] > np.mean(ends), 0.5)
    assert_share((strength["x"] > 0) ^ (strength["y"] > 0), 0.5)
    assert_share(drawn(ja.Rotate90(), (4, 4), 5000)["turns"] == 3, 1 / 4)


def test_the_elastic_warp_is_opencvs_remap_of_a_smooth_field_within_reach(photos):
    rows, columns = np.float32(np.indices(photos.shape[1:3]))
    sample = {"image": photos[0], "dense": np.stack([columns, rows], axis=-1)}
    result = jax.device_get(ja.Warp(4)(KEY, sample))
    field = (result["dense"] - sample["dense"])[5:-5, 5:-5]
    assert 3 < np.abs(field).max() <= 4.001 and np.abs(np.diff(field, 2, axis=0)).max() < 0.06
    expected = cv2.remap(photos[0], result["dense"], None, cv2.INTER_LINEAR)
    assert_matches("warp", result["image"][5:-5, 5:-5], expected[5:-5, 5:-5])


def test_grid_shuffle_keeps_every_tile_and_the_strip_left_over():
    image = noise(13, 9, 3)
    result = np.asarray(ja.GridShuffle((3, 2))(KEY, image))
    before, after = (
        [x[y : y + 4, c : c + 4].tobytes() for y in (0, 4, 8) for c in (0, 4)]
        for x in (image, result)
    )
    assert before != after and sorted(before) == sorted(after)
    assert np.array_equal(result[12], image[12]) and np.array_equal(result[:, 8], image[:, 8])


def test_a_turn_and_its_opposite_lose_nothing_but_the_corners(photos):
    there_and_back = Chain(ja.Rotate((20, 20)), ja.RandomApply(ja.Rotate((-20, -20)), 1))
    result = np.asarray(there_and_back(KEY, photos[0]))
    assert np.array_equal(result[40:110, 50:160], photos[0, 40:110, 50:160])
    assert np.all(result[0, 0] == 128)


def test_a_chain_gathers_four_values_for_each_output_pixel():
    chain = Chain(
        *(ja.RandomCrop(90), ja.HorizontalFlip(), ja.Rotate(), ja.layers.shear),
        *(ja.OneOf(ja.Translate(4), ja.VerticalFlip()), ja.CenterCrop(32)),
    )
    program = jax.make_jaxpr(chain)(KEY, noise(100, 100, 3)).jaxpr
    sizes = [e.outvars[0].aval.size for e in equations(program) if e.primitive.name == "gather"]
    assert [size for size in sizes if size > 10] == [32 * 32] * 4


def test_a_color_step_between_two_moves_keeps_its_place(photos):
    result = Chain(ja.Pad(1, fill=10), ja.Solarize(0, p=1), ja.Pad(1, fill=10))(KEY, photos[0])
    assert result[0, 0, 0] == 10 and result[1, 1, 0] == 245


@pytest.mark.slow
def test_jit_vmap_and_augment_batch_agree_and_floats_have_the_right_gradient(photos):
    chain = Chain(
        *(
            ja.RandomResizedCrop(70),
            ja.Rotate(),
            ja.ColorJitter(0.2, 0.2, 0.2, 0.05, random_order=False),
            ja.HSVJitter(value=0.1),
        ),
        *(ja.RandomGamma(), ja.GaussianBlur(3, 1.0), ja.ByteToFloat()),
    )
    images = jnp.float32(photos[:2, :80, :80])
    keys = jax.vmap(jax.random.fold_in, (None, 0))(KEY, jnp.arange(2))
    results = jax.jit(jax.vmap(chain))(keys, images)
    assert difference(results, ja.augment_batch(KEY, images, chain)).max() < 1e-3
    loss = jax.jit(jax.value_and_grad(lambda x: chain(keys[0], x).mean()))
    assert np.isfinite(loss(images[0] * 0)[1]).all()
    image, direction = 60 + images[0] / 2, np.float32(noise(80, 80, 3)) / 512
    slope = (loss(image + direction)[0] - loss(image - direction)[0]) / 2
    assert float((loss(image)[1] * direction).sum()) == pytest.approx(float(slope), rel=0.02)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ja.CenterCrop(11), r"\(11, 11\) does not fit in \(10, 12\)"),
        (lambda: ja.Crop(5, 0, 6, 6), "does not fit"),
        (lambda: ja.RandomCrop((4, 4), 4), "padding=4"),
        (lambda: ja.Rotate90(), "Crop to a square first"),
        (lambda: ja.Rotate((10, -10)), "highest degrees"),
        (lambda: ja.Resize(4, mode="inside"), "letterbox"),
        (lambda: ja.Warp(20), "could fold"),
        (lambda: ja.Pad((1, 2, 3)), "left, top, right, bottom"),
        (lambda: ja.RandomApply(ja.Resize(4)), "changes the size"),
        (lambda: Chain(ja.RandomApply(ja.Resize(4)), ja.Rotate()), "changes the size"),
        (lambda: Chain(ja.Normalize(), ja.Rotate()), "after Normalize"),
        (lambda: ja.OneOf(ja.ByteToFloat()), "must reach every image"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(InputError, match=message):
        jax.eval_shape(make(), KEY, noise(10, 12, 3))


@pytest.mark.parametrize(("fill", "mode"), [("edge", "edge"), (0, "constant")])
def test_a_padded_crop_of_stacked_frames_is_a_window_of_numpys_padding(fill, mode):
    frames, shift = noise(12, 10, 14, 9), ja.RandomCrop((10, 14), padding=4, fill=fill)
    results, records = ja.augment_batch(KEY, frames, shift), ja.explain(KEY, frames, shift)
    padded = np.pad(frames, [(0, 0), (4, 4), (4, 4), (0, 0)], mode)
    for whole, result, record in zip(padded, np.asarray(results), records, strict=True):
        top, left = (int(record.steps[0].strength[name]) for name in ("top", "left"))
        assert np.array_equal(result, whole[top : top + 10, left : left + 14])
