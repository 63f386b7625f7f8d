"""Views, clips, more fields that move together, and deep pixels, on the device."""

import functools

import jax
import jax.numpy as jnp
import jmp
import numpy as np
import pytest
from compiled_text import gathers_and_scatters, lowered_for
from support import COUNTS_GATHERS, difference, needs_newer_jax, noise, set_mesh, share_within

import jaxaug as ja
from jaxaug import InputError

KEY = jax.random.key(0)
# Each kind of pass, with the least of each that shows it.
EVERY = {
    "policy": ja.RandAugment(),
    "layers": ja.RandomLayers(),
    "AugMix": ja.AugMix(mixture_width=2, chain_depth=1),
    "geometry": ja.Chain(ja.RandomResizedCrop(16), ja.RandomPerspective(), ja.GridDistortion()),
    "zooms": ja.Chain(
        ja.RandomZoomOut(keep_size=True, side_range=(1, 2)),
        ja.ScaleJitter(16, scale_range=(0.6, 2)),
        ja.Transpose(),
    ),
    "colour": ja.Chain(ja.ColorJitter(0.2, 0.2, 0.2, 0.05), ja.RandomPhotometricDistort()),
    "damage": ja.Chain(ja.GaussianNoise(), ja.JPEG(), ja.MotionBlur(), ja.CoarseDropout()),
    "single": ja.SomeOf(ja.RandomEqualize(), ja.RandomPosterize(), ja.Cutout(6), n=2),
    "ending": ja.Chain(ja.Grayscale(3), ja.Normalize(), ja.RandomErasing(1, fill="normal")),
}
MIXES = {"mixes": ja.MixUpCutMix(num_classes=4), "mosaic": ja.Mosaic()}


def some(names, quick):
    return [pytest.param(x, marks=[pytest.mark.slow] * (x not in quick)) for x in names]


@pytest.mark.parametrize("name", some(EVERY | MIXES, ["geometry", "mixes"]))
def test_each_frame_of_a_clip_gets_what_one_image_would(name):
    transform, clips = (EVERY | MIXES)[name], noise(4, 3, 20, 24, 3)
    rest = {"label": np.arange(4)} if name != "mosaic" else {}
    result = ja.augment_batch(KEY, {"video": clips, **rest}, transform)
    for frame in range(3):
        alone = ja.augment_batch(KEY, {"image": clips[:, frame], **rest}, transform)
        assert share_within(result["video"][:, frame], alone["image"], 1) > 0.999
        assert all(np.allclose(result[key], alone[key]) for key in rest)


def test_a_clips_masks_and_boxes_move_with_each_frame():
    batch = {"mask": noise(2, 3, 20, 24), "boxes": np.float32(noise(2, 3, 1, 4) % 9 + [0, 0, 9, 9])}
    transform, clips = ja.Chain(ja.RandomMaskCrop(20, 24), ja.Rotate()), noise(2, 3, 20, 24, 3)
    result = ja.augment_batch(KEY, {"video": clips, **batch}, transform)
    last = {name: x[:, 2] for name, x in {"image": clips, **batch}.items()}
    alone = ja.augment_batch(KEY, last, transform)
    assert all(np.allclose(result[name][:, 2], alone[name], atol=1e-4) for name in batch)


@pytest.mark.parametrize("name", some(EVERY, ["geometry", "damage"]))
@COUNTS_GATHERS
def test_the_tpu_gets_no_gather_or_scatter_for_views_of_clips(name):
    run = functools.partial(ja.augment_batch, transform=ja.Views((EVERY[name], 2)), strategy="tpu")
    batch = {"video": noise(2, 2, 20, 24, 3)}
    batch |= {"mask": noise(2, 2, 20, 24)} if name != "AugMix" else {}
    assert gathers_and_scatters(lowered_for("tpu", run, KEY, batch)) == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for name in EVERY if name not in ("policy", "layers", "AugMix")]
)
def test_the_strategies_agree(name, photos):
    images = photos[:, :40, :48]
    first, *others = (
        ja.augment_batch(KEY, images, EVERY[name], strategy=x) for x in ("map", "vmap", "tpu")
    )
    assert all(share_within(first, other, 1) > 0.995 for other in others)


@pytest.mark.oldest
def test_each_view_has_its_own_transform_draws_and_targets():
    batch = {"image": noise(16, 12, 12, 3), "label": np.arange(16)}
    batch["mask"] = batch["image"][..., 0]
    result = ja.augment_batch(KEY, batch, ja.Views(ja.Identity(), (ja.RandomCrop(4), 3)))
    assert "image" not in result and np.array_equal(result["label"], batch["label"])
    assert np.array_equal(result["views"][0], batch["image"])
    assert len({np.asarray(view).tobytes() for view in result["views"]}) == 4
    pairs = zip(result["views"], result["mask"], strict=True)
    assert all(np.array_equal(view[..., 0], mask) for view, mask in pairs)


def test_a_count_gives_the_pixels_of_as_many_entries_and_is_compiled_once():
    def program(count):
        run = functools.partial(ja.augment_batch, transform=ja.Views((ja.Rotate(), count)))
        return jax.jit(run).lower(KEY, {"views": (images,) * count}).as_text()

    images = noise(4, 12, 12, 3)
    counted, listed = ja.Views((ja.Rotate(), 2)), ja.Views(ja.Rotate(), ja.Rotate(30.0))
    assert np.array_equal(*(ja.augment_batch(KEY, images, x) for x in (counted, listed)))
    assert len(program(8)) < 1.2 * len(program(2))


def test_views_do_not_depend_on_the_number_of_devices():
    batch, transform = {"views": (noise(8, 12, 12, 3), noise(8, 6, 6, 3))}, ja.Rotate()
    run = jax.pmap(lambda x: ja.augment_batch(KEY, x, transform, axis_name="d"), "d")
    split = run(jax.tree.map(lambda x: x.reshape(4, 2, *x.shape[1:]), batch))["views"]
    whole = ja.augment_batch(KEY, batch, transform)["views"]
    assert all(np.array_equal(np.concatenate(a), b) for a, b in zip(split, whole, strict=True))


def test_five_and_ten_crops_are_the_corners_and_the_centre(photos):
    def five(x):
        corners = [
            x[:, rows, columns]
            for rows in (np.s_[:40], np.s_[-40:])
            for columns in (np.s_[:50], np.s_[-50:])
        ]
        return [*corners, x[:, 54:94, 80:130]]

    ours = ja.augment_batch(KEY, photos, ja.TenCrop((40, 50)))
    assert np.array_equal(ours, five(photos) + five(photos[:, :, ::-1]))


@pytest.mark.parametrize(
    ("batch", "transform", "message"),
    [
        ({"views": (noise(1, 4, 4, 3),) * 3}, ja.SimCLR(4), "3 views, but the transform is for 2"),
        (
            {"views": (noise(1, 4, 4, 3),), "mask": noise(1, 4, 4)},
            ja.Rotate(),
            "'mask' must be a tuple",
        ),
        ({"views": noise(1, 4, 4, 3)}, ja.Rotate(), "must be a tuple of arrays"),
        ({"image": noise(1, 4, 4, 5)}, ja.HSVJitter(), "HSVJitter.*5"),
        ({"image": noise(1, 4, 4, 5)}, ja.JPEG(), "JPEG.*5"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(batch, transform, message):
    with pytest.raises(InputError, match=message):
        ja.augment_batch(KEY, batch, transform)


def test_jpeg_refuses_a_range_of_more_than_256_levels():
    images = np.uint16(noise(1, 4, 4, 3)) * 257
    with pytest.raises(InputError, match="JPEG has 256 levels"):
        ja.augment_batch(KEY, images, ja.JPEG(), value_range=(0, 65535))


@pytest.mark.parametrize("same_colours", [True, False])
def test_another_image_gets_the_same_geometry_and_perhaps_the_same_colors(same_colours):
    images, turn = noise(4, 12, 12, 3), ja.Rotate()
    targets = ja.Targets(images=["right"], same_colours=same_colours)
    transform = ja.Chain(turn, ja.RandomBrightness(0.5))
    result = ja.augment_batch(KEY, {"image": images, "right": images}, transform, targets=targets)
    expected = result["image"] if same_colours else ja.augment_batch(KEY, images, ja.Chain(turn))
    assert np.array_equal(result["right"], expected)


def test_any_number_of_masks_and_maps_move_and_a_nearest_depth_keeps_its_holes():
    depth = np.float32(noise(4, 16, 16) > 60) * 5
    batch = {"image": noise(4, 16, 16, 3), "mask": noise(4, 16, 16), "dense": depth}
    batch |= {"parts": batch["mask"], "smooth": depth, "depth": depth}
    targets = ja.Targets(masks=["parts"], dense=["smooth"], nearest=["depth"])
    result = ja.augment_batch(KEY, batch, ja.Rotate(), targets=targets)
    assert np.array_equal(result["parts"], result["mask"])
    assert np.array_equal(result["smooth"], result["dense"])
    assert np.unique(result["depth"]).tolist() == [0, 5] and len(np.unique(result["smooth"])) > 9


@pytest.mark.parametrize(
    "transform",
    [ja.HorizontalFlip(1), ja.Resize(48, 20), ja.RandomAffine(90, 0.1, 0.3, 10), ja.Transpose(1)],
)
def test_flow_still_leads_from_a_point_to_its_partner(transform):
    points = np.float32([[[16, 16], [19, 14]]] * 4)
    flow = np.broadcast_to(np.float32([3, -2]), (4, 32, 32, 2))
    batch = {"image": noise(4, 32, 32, 3), "flow": flow, "keypoints": points}
    result = jax.device_get(
        ja.augment_batch(KEY, batch, transform, targets=ja.Targets(flow=["flow"]))
    )
    for field, (start, end) in zip(result["flow"], result["keypoints"], strict=True):
        assert np.allclose(field[int(start[1]), int(start[0])], end - start, atol=1e-3)


def test_disparity_scales_with_the_width_and_changes_sign_in_a_mirror():
    sample = {"image": noise(8, 8, 3), "shift": np.full((8, 8), 3, np.float32)}
    transform, targets = (
        ja.Chain(ja.Resize(4, 16), ja.HorizontalFlip(1)),
        ja.Targets(disparity="shift"),
    )
    assert np.allclose(transform(KEY, sample, targets=targets)["shift"], -6)


def test_a_disparity_is_refused_where_the_rows_may_tilt():
    sample = {"image": noise(8, 8, 3), "shift": np.full((8, 8), 3, np.float32)}
    with pytest.raises(InputError, match=r"disparity 'shift'.*flow="):
        ja.Rotate()(KEY, sample, targets=ja.Targets(disparity="shift"))


DEEP = {
    "geometry": EVERY["geometry"],
    "tone": ja.Chain(
        ja.RandomBrightness(), ja.RandomContrast(), ja.RandomGamma(), ja.RandomInvert()
    ),
    "filters": ja.Chain(ja.GaussianBlur(), ja.MedianBlur(), ja.MotionBlur(), ja.CoarseDropout()),
    "layers": ja.RandAugment(layers=["Rotate", "AutoContrast", "Sharpness", "Brightness"]),
}


@pytest.mark.parametrize("name", some(DEEP, ["tone"]))
@pytest.mark.parametrize(
    ("dtype", "ends"),
    [("uint16", (0, 65535)), ("uint16", (0, 4095)), ("int16", (-1000, 3000)), ("float32", (-1, 1))],
)
def test_any_range_gives_the_picture_that_floats_of_0_to_255_do(name, dtype, ends, photos):
    (black, white), images = ends, np.float32(photos[:, :32, :32])
    given = (
        (black + images * (white - black) / 255).round(0 if dtype != "float32" else 6).astype(dtype)
    )
    result = ja.augment_batch(KEY, given, DEEP[name], value_range=ends)
    assert result.dtype == dtype
    levels = (np.float32(result) - black) * 255 / (white - black)
    assert share_within(levels, ja.augment_batch(KEY, images, DEEP[name]), 1) > 0.995


def test_16_bit_pixels_keep_their_low_bits():
    images = np.random.default_rng(0).integers(0, 2**16, (2, 8, 8, 5), np.uint16)
    result = ja.augment_batch(
        KEY, images, ja.Chain(ja.HorizontalFlip(1), ja.RandomInvert(1)), value_range=(0, 65535)
    )
    assert np.array_equal(result, 65535 - images[:, :, ::-1])


@pytest.mark.parametrize("name", some(DEEP, ["tone"]))
def test_each_of_many_channels_gets_what_a_grey_image_would(name, photos):
    grey = photos[:, :32, :32, :1]
    result = ja.augment_batch(KEY, grey.repeat(6, -1), DEEP[name])
    assert difference(result, jnp.repeat(ja.augment_batch(KEY, grey, DEEP[name]), 6, -1)).max() <= 1


def test_an_unnamed_field_of_each_view_is_refused_too():
    images = noise(2, 11, 7, 3)
    batch = {"views": (images,) * 2, "depth": (images,) * 2}
    with pytest.raises(InputError, match=r"'depth' .* has the image's height and width"):
        ja.augment_batch(KEY, batch, ja.Rotate())
    result = ja.augment_batch(KEY, batch, ja.Rotate(), targets=ja.Targets(still=["depth"]))
    assert np.array_equal(result["depth"], (images,) * 2)


def test_a_white_that_the_policys_dtype_cannot_hold_is_refused():
    policy, images = jmp.get_policy("compute=float16"), np.full((1, 4, 4, 3), 65535, np.uint16)
    with pytest.raises(InputError, match="cannot hold white"):
        ja.augment_batch(KEY, images, ja.HorizontalFlip(), policy=policy)
    assert np.all(
        ja.augment_batch(KEY, images, ja.Normalize(0, 1), policy=policy, value_range=(0, 65535))
        == 1
    )


@needs_newer_jax("keys cannot be resharded on an Explicit mesh")
def test_a_batch_on_an_explicit_mesh_is_inverted():
    mesh = jax.make_mesh((4,), ("data",), axis_types=(jax.sharding.AxisType.Explicit,))
    images = noise(8, 6, 6, 3)
    turned = ja.augment_batch(KEY, images, ja.Rotate90())
    split = jax.device_put(turned, jax.NamedSharding(mesh, jax.sharding.PartitionSpec("data")))
    with set_mesh(mesh):
        assert np.array_equal(ja.invert_batch(jax.random.key(0), split, ja.Rotate90(), 6), images)
    assert np.array_equal(ja.invert_batch(KEY, split, ja.Rotate90(), 6), images)
