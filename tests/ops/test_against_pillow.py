import dm_pix
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from support import assert_matches, difference, noise, share_within

from jaxaug import InputError, ops

FACTORS = (0.0, 0.1, 0.73, 1.0, 1.27, 1.9, 3.5)


def enhance(kind):
    return lambda image, factor: kind(image).enhance(factor)


COLOR = {  # name: (tolerance, Pillow's version, strengths)
    "brightness": ("blend", enhance(ImageEnhance.Brightness), FACTORS),
    "color": ("blend", enhance(ImageEnhance.Color), FACTORS),
    "contrast": ("blend", enhance(ImageEnhance.Contrast), FACTORS),
    "sharpness": ("blend", enhance(ImageEnhance.Sharpness), FACTORS),
    "posterize": ("exact", ImageOps.posterize, range(1, 9)),
    "solarize": ("exact", ImageOps.solarize, (0, 1, 77, 128, 178.5, 255, 256)),
    "autocontrast": ("blend", ImageOps.autocontrast, [None]),
    "equalize": ("exact", ImageOps.equalize, [None]),
    "invert": ("exact", ImageOps.invert, [None]),
    "flip_left_right": ("exact", ImageOps.mirror, [None]),
}


def affine(matrix):
    return lambda image, v, **kw: image.transform(image.size, Image.AFFINE, matrix(v), **kw)


WARPS = {
    "rotate": (Image.Image.rotate, (-135, -30, 0, 9, 45.5, 90, 180)),
    "shear_x": (affine(lambda v: (1, v, 0, 0, 1, 0)), (-0.3, -0.2, 0.09, 0.2, 0.99)),
    "shear_y": (affine(lambda v: (1, 0, 0, v, 1, 0)), (-0.3, -0.2, 0.09, 0.2, 0.99)),
    "translate_x": (affine(lambda v: (1, 0, -v, 0, 1, 0)), (-30, -0.5, 7.25, 20.5, 1e6)),
    "translate_y": (affine(lambda v: (1, 0, 0, 0, 1, -v)), (-30, -0.5, 7.25, 20.5, 1e6)),
}


def as_pillow(image):
    return Image.fromarray(image[..., 0] if image.shape[-1] == 1 else image)


@pytest.mark.parametrize("channels", [3, 1])
@pytest.mark.parametrize("name", COLOR)
def test_color_op_matches_pillow(photos, name, channels):
    kind, reference, strengths = COLOR[name]
    dim = photos[0] // 3 + 40  # leaves autocontrast something to stretch
    for photo in (*photos[..., :channels], dim[..., :channels]):
        for strength in strengths:
            arguments = () if strength is None else (strength,)
            ours = getattr(ops, name)(photo, *arguments)
            assert ours.dtype == np.uint8
            assert_matches(kind, ours, np.atleast_3d(reference(as_pillow(photo), *arguments)))


@pytest.mark.parametrize("interpolation", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("name", WARPS)
def test_warp_matches_pillow(photos, name, interpolation):
    reference, strengths = WARPS[name]
    fill, resample = (10, 128, 250), Image.Resampling[interpolation.upper()]
    for photo in photos:
        for strength in strengths:
            ours = getattr(ops, name)(photo, strength, interpolation=interpolation, fill=fill)
            theirs = reference(as_pillow(photo), strength, resample=resample, fillcolor=fill)
            assert_matches("warp", ours, theirs)


@pytest.mark.parametrize("name", ["brightness", "color", "contrast", "sharpness", "solarize"])
def test_float_images_follow_pillow_unrounded_under_jit_and_vmap(photos, name):
    strengths = np.array([0.3, 0.9, 1.4, 1.8]) * (100 if name == "solarize" else 1)
    ours = jax.jit(jax.vmap(getattr(ops, name)))(photos.astype(np.float32), strengths)
    theirs = [COLOR[name][1](as_pillow(p), s) for p, s in zip(photos, strengths, strict=True)]
    assert ours.dtype == np.float32
    assert difference(ours, np.stack(theirs)).max() < 1.5  # Pillow rounds twice
    assert name == "solarize" or np.any(ours != np.round(ours))


def test_float_equalize_and_posterize_go_by_the_nearest_level(photos):
    blurred = photos[0] + np.random.default_rng(0).uniform(-0.4, 0.4, photos[0].shape)
    image, pillow = blurred.clip(0, 255).astype(np.float32), as_pillow(photos[0])
    assert_matches("exact", ops.equalize(image), ImageOps.equalize(pillow))
    assert_matches("exact", ops.posterize(image, 3), ImageOps.posterize(pillow, 3))


@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (3, 3), (7, 1), (17, 15)])
def test_tiny_images_match_pillow(shape):
    image = noise(*shape, 3)
    pillow = as_pillow(image)
    assert_matches("exact", ops.equalize(image), ImageOps.equalize(pillow))
    assert_matches("blend", ops.sharpness(image, 1.8), ImageEnhance.Sharpness(pillow).enhance(1.8))
    theirs = pillow.rotate(20, Image.Resampling.BILINEAR, fillcolor=(128,) * 3)
    assert_matches("warp", ops.rotate(image, 20), theirs)


@pytest.mark.parametrize("side", [32, 224])
def test_contrast_pivots_on_the_mean_at_any_size(side):
    image = np.empty((side, side, 3), np.uint8)
    image[: side // 2], image[side // 2 :] = (192, 64, 64), (64, 192, 192)
    result = ops.contrast(image, 1.9)
    assert difference(result[np.array([0, -1]), 0], [(249, 6, 6), (6, 249, 249)]).max() <= 1


@pytest.mark.parametrize(
    ("threshold", "expected"),
    [(256, [0, 127, 128, 255]), (128, [0, 127, 127, 0]), (0, [255, 128, 127, 0])],
)
def test_solarize_inverts_from_the_threshold_up(threshold, expected):
    levels = np.array([0, 127, 128, 255], np.uint8).reshape(1, 4, 1)
    assert ops.solarize(levels, threshold).ravel().tolist() == expected


def test_a_constant_channel_survives_autocontrast_and_equalize():
    image = noise(30, 20, 3) // 2
    image[..., 1] = 77
    for op in (ops.autocontrast, ops.equalize):
        assert np.all(op(image)[..., 1] == 77)
        assert np.all(op(image.astype(np.float32))[..., 1] == 77)


@pytest.mark.parametrize("channels", [2, 4, 7])
def test_geometry_takes_any_number_of_channels(channels):
    image = noise(21, 34, channels)
    bands = [as_pillow(image[..., c : c + 1]) for c in range(channels)]
    theirs = [band.rotate(25, Image.Resampling.BILINEAR, fillcolor=128) for band in bands]
    assert_matches("warp", ops.rotate(image, 25), np.stack(theirs, axis=-1))


def test_reflect_fill_matches_dm_pix(photos):
    image = photos[0].astype(np.float32)
    theirs = dm_pix.rotate(image, np.deg2rad(33), mode="reflect")
    assert difference(ops.rotate(image, 33, fill="reflect"), theirs).max() < 0.05
    far = ops.translate_x(photos[0], 500, interpolation="nearest", fill="reflect")
    padded = np.pad(photos[0], [(0, 0), (500, 0), (0, 0)], "symmetric")
    assert_matches("exact", far, padded[:, :211])


def test_half_precision_tells_far_columns_apart():
    image = noise(4, 700, 3)
    moved = ops.translate_x(jnp.asarray(image, jnp.bfloat16), 1)
    assert moved.dtype == jnp.bfloat16
    assert share_within(moved[:, 1:], image[:, :-1], 0) == 1


def test_nearest_warp_of_a_very_wide_image_does_not_overflow():
    image = noise(2, 40_000, 1)
    assert_matches(
        "exact", ops.translate_x(image, 3, interpolation="nearest")[:, 3:], image[:, :-3]
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.invert(noise(2, 8, 8, 3)), r"\(2, 8, 8, 3\)"),
        (lambda: ops.invert(noise(3, 8, 8)), "channels-first"),
        (lambda: ops.invert(noise(8, 8, 4)), "1 or 3 channels"),
        (lambda: ops.invert(noise(8, 8, 3).astype(np.int32)), "uint8 or float, got int32"),
        (lambda: ops.posterize(noise(8, 8, 3), 9), "from 0 to 8"),
        (lambda: ops.rotate(noise(8, 8, 3), float("nan")), "finite"),
        (lambda: ops.rotate(noise(8, 8, 3), 1, interpolation="linear"), "mean 'bilinear'"),
        (lambda: ops.rotate(noise(8, 8, 3), 1, fill=(1, 2)), "fill has 2 values"),
        (lambda: ops.rotate(noise(8, 8, 3), 1, fill=300), "from 0 to 255"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
