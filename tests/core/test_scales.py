"""A field that is larger or smaller than the image by a whole factor stays aligned with it."""

import jax
import numpy as np
import pytest
from PIL import Image
from support import difference, noise

import jaxaug as ja
from jaxaug import Chain, InputError, Targets

KEY, LOW = jax.random.key(0), noise(8, 6, 6, 3)
PAIR, PLAIN = Targets(images=["low"]), Targets(images=["low"], same_colours=False)


def enlarged(values, factor, axis=1):
    return np.asarray(values).repeat(factor, axis).repeat(factor, axis + 1)


BATCH = {"image": enlarged(LOW, 4), "low": LOW}
COPIES = Chain(
    *(ja.RandomCrop(20, padding=4, p=0.8), ja.HorizontalFlip(), ja.RandomBrightness()),
    *(ja.Rotate90(), ja.RandomApply(Chain(ja.Pad(4, fill="reflect"), ja.RandomCrop(20)))),
    *(ja.RandomInvert(), ja.GridShuffle(5), ja.CenterCrop(12)),
)


@pytest.mark.parametrize("strategy", [pytest.param("map", marks=pytest.mark.oldest), "vmap", "tpu"])
def test_crops_flips_and_quarter_turns_keep_every_pixel_aligned(strategy):
    batch = BATCH | {"fine": enlarged(LOW[..., 0], 8), "depth": enlarged(LOW[..., 0], 2)}
    targets = Targets(images=["low"], masks=["fine"], dense=["depth"], mask_fill=0)
    moved = ja.augment_batch(KEY, batch, COPIES, targets=targets, strategy=strategy)
    assert moved["low"].shape == (8, 3, 3, 3)
    assert np.array_equal(moved["image"], enlarged(moved["low"], 4))
    assert np.array_equal(moved["fine"], enlarged(moved["depth"], 4))


def test_a_random_crop_is_uniform_on_the_grid_that_suits_all_fields():
    columns = np.broadcast_to(np.arange(24, dtype=np.uint8), (900, 6, 24))
    batch = {"image": columns[..., None], "half": columns[:, ::2, ::2]}
    batch["third"], targets = columns[:, ::3, ::3], Targets(masks=["half", "third"])
    moved = ja.augment_batch(KEY, batch, ja.RandomCrop((6, 12)), targets=targets)
    lefts, counts = np.unique(moved["image"][:, 0, 0], return_counts=True)
    assert lefts.tolist() == [0, 6, 12] and counts.min() > 250
    assert np.array_equal(moved["third"], moved["image"][:, ::3, ::3, 0])


def test_a_larger_picture_leaves_the_images_pixels_as_they_were():
    batch, chain = {"image": LOW, "high": enlarged(LOW, 3)}, Chain(ja.RandomCrop(3), ja.Rotate90())
    moved = ja.augment_batch(KEY, batch, chain, targets=Targets(images=["high"]))
    assert np.array_equal(moved["image"], ja.augment_batch(KEY, LOW, chain))
    assert np.array_equal(moved["high"], enlarged(moved["image"], 3))


@pytest.mark.parametrize(
    "transform",
    [
        Chain(ja.RandomResizedCrop(48, area=(0.5, 1)), ja.Rotate(fill="edge")),
        Chain(ja.RandomPerspective(0.3, p=1, fill="edge"), ja.Warp(fill="edge")),
        ja.RandAugment(1, 9, layers=["TranslateX", "ShearY"], interpolation="bilinear"),
    ],
)
def test_a_warp_keeps_them_aligned(transform):
    def halved(images):
        return np.stack([Image.fromarray(image).reduce(2) for image in np.asarray(images)])

    smooth = [Image.fromarray(low).resize((64, 64), Image.Resampling.BICUBIC) for low in LOW]
    batch = {"image": np.stack(smooth), "low": halved(np.stack(smooth))}
    moved = ja.augment_batch(KEY, batch, transform, targets=PLAIN)
    one_pixel_off = halved(np.roll(moved["image"], 1, axis=2))
    error = difference(moved["low"], halved(moved["image"])).mean()
    assert error < difference(moved["low"], one_pixel_off).mean() / 3


@pytest.mark.parametrize("mix", [ja.Mosaic(32, p=0.8), ja.CutMix(per_image=True)])
def test_a_mix_cuts_on_the_grid(mix):
    batch = BATCH | {"coarse": LOW[..., 0], "fine": enlarged(LOW[..., 0], 8)}
    targets = Targets(images=["low"], masks=["coarse", "fine"], mask_fill=114)
    moved = ja.augment_batch(KEY, batch, mix, targets=targets)
    assert not np.array_equal(moved["low"], LOW)
    assert np.array_equal(moved["image"], enlarged(moved["low"], 4))
    assert np.array_equal(moved["fine"], enlarged(moved["coarse"], 8))
    assert np.array_equal(moved["coarse"], moved["low"][..., 0])


def test_a_mask_crop_keeps_its_pixel_on_the_grid():
    mask = np.zeros((8, 24, 24), np.uint8)
    mask[:, 13, 6] = 1
    moved = ja.augment_batch(KEY, BATCH | {"mask": mask}, ja.RandomMaskCrop(8), targets=PAIR)
    assert moved["mask"].sum() == 8 and np.array_equal(moved["image"], enlarged(moved["low"], 4))


def test_clips_and_views_stay_aligned():
    clips = {"video": BATCH["image"].reshape(4, 2, 24, 24, 3), "low": LOW.reshape(4, 2, 6, 6, 3)}
    moved = ja.augment_batch(KEY, clips, ja.Views((ja.RandomCrop(8), 2)), targets=PAIR)
    for view, low in zip(moved["views"], moved["low"], strict=True):
        assert np.array_equal(view, enlarged(low, 4, axis=2))


def test_explain_replay_and_invert_use_the_same_grid():
    crop = ja.RandomCrop(8)
    moved = ja.augment_batch(KEY, BATCH, crop, targets=PAIR)
    back = ja.invert_batch(KEY, moved, crop, 24, targets=PAIR)
    for i, record in enumerate(ja.explain(KEY, BATCH, crop, targets=PAIR)):
        top, left = map(int, record.steps[0].strength.values())
        window = i, slice(top, top + 8), slice(left, left + 8)
        assert np.array_equal(moved["image"][i], BATCH["image"][window])
        assert np.array_equal(moved["image"][i], back["image"][window])
        again = record.replay({name: values[i] for name, values in BATCH.items()}, targets=PAIR)
        assert np.array_equal(again["low"], moved["low"][i])
    assert np.array_equal(back["image"], enlarged(back["low"], 4))


def test_invert_does_not_guess_the_size_of_a_field_that_may_have_moved_the_crops():
    scores = {"dense": np.ones((8, 8, 8), np.float32)}
    with pytest.raises(InputError, match=r"RandomCrop.*'low'.*leave it out of targets"):
        ja.invert_batch(KEY, scores, Chain(ja.HorizontalFlip(), ja.RandomCrop(8)), 24, targets=PAIR)
    assert ja.invert_batch(KEY, scores, ja.RandomCrop(8), 24)["dense"].sum() == 8 * 8 * 8
    assert ja.invert_batch(KEY, scores, ja.HorizontalFlip(), 8, targets=PAIR)["dense"].all()


@pytest.mark.parametrize(
    "cut",
    [ja.RandomApply(ja.RandomCrop(24, padding=4)), ja.CutMix(), ja.MixUpCutMix(), ja.Mosaic()],
    ids=lambda cut: cut.name,
)
def test_explain_asks_whether_a_smaller_field_moves_if_that_changes_the_cuts(cut):
    with pytest.raises(InputError, match=r"'low' of shape .* name it in jaxaug\.Targets"):
        ja.explain(KEY, BATCH, cut)
    others = {"image": BATCH["image"], "boxes": np.ones((8, 4, 4)), "weight": np.ones((8, 1, 1))}
    still = ja.explain(KEY, BATCH, cut, targets=Targets(still=["low"]))
    assert list(map(str, still)) == list(map(str, ja.explain(KEY, others, cut)))
    assert len(ja.explain(KEY, BATCH, ja.HorizontalFlip())) == 8


class Ghost(ja.BatchTransform):
    pass


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (ja.RandomCrop(10), r"RandomCrop gives the size \(10, 10\)"),
        (ja.RandomCrop(24, padding=2), r"RandomCrop shifts the image by \(x, y\) = \(2, 2\)"),
        (ja.CenterCrop(20), "CenterCrop shifts"),
        (ja.FiveCrop(20), "CenterCrop shifts"),
        (ja.Resize(18), "Resize gives"),
        (ja.GridShuffle(4), r"GridShuffle has tiles of \(6, 6\)"),
        (ja.Mosaic(30), "Mosaic gives"),
        (ja.Rotate(fill="reflect_101"), "Rotate's fill"),
        (Ghost(), "Ghost cannot mix"),
        *(
            (step, f"{step.name} cannot do the same")
            for step in (
                *(ja.RandomErasing(), ja.CoarseDropout(), ja.Cutout(), ja.GaussianBlur(3)),
                *(ja.GaussianNoise(), ja.JPEG(50), ja.RandAugment(), ja.AugMix()),
                ja.OneOf(ja.RandomBrightness(), ja.RandomAdjustSharpness(2)),
            )
        ),
    ],
)
def test_a_step_that_cannot_keep_them_aligned_is_refused_by_name(transform, message):
    with pytest.raises(InputError, match=f"{message}.*'low'"):
        jax.eval_shape(lambda: ja.augment_batch(KEY, BATCH, transform, targets=PAIR))


def test_without_the_colours_it_gets_the_geometry_alone():
    chain = Chain(ja.GaussianNoise(), ja.HorizontalFlip(1), ja.RandomErasing(1))
    assert np.array_equal(
        ja.augment_batch(KEY, BATCH, chain, targets=PLAIN)["low"], LOW[:, :, ::-1]
    )


@pytest.mark.parametrize("size", [(16, 16), (6, 12), (0, 0)])
@pytest.mark.parametrize("option", ["images", "masks"])
def test_any_other_size_is_refused(size, option):
    batch = BATCH | {"low": noise(8, *size, 3)}
    with pytest.raises(InputError, match=r"'low' must.*one whole factor"):
        ja.augment_batch(KEY, batch, ja.HorizontalFlip(), targets=Targets(**{option: ["low"]}))
