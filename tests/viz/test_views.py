"""`explain`, `grid` and `preview` with views, clips and normalised images."""

import jax
import numpy as np
import pytest
from PIL import Image
from support import difference, noise

import jaxaug as ja

KEY = jax.random.key(0)


def cell(sheet, row, column, height=224, lines=0):
    top, left = 6 + row * (224 + 12 + 13 * lines), 6 + column * 230
    return np.asarray(sheet)[top : top + height, left : left + height]


@pytest.mark.parametrize("cropped", [False, True])
def test_a_record_tells_and_replays_each_view(cropped):
    images = noise(3, 12, 12, 3)
    transform = ja.Chain(ja.Rotate(), ja.Views(ja.RandomInvert(1), (ja.RandomCrop(6), 2)))
    batch = {"views": (images,) * 3} if cropped else {"image": images}
    views, record = (
        ja.augment_batch(KEY, batch, transform)["views"],
        ja.explain(KEY, batch, transform)[2],
    )
    for view, again in zip(views, record.replay(images[2]), strict=True):
        assert difference(view[2], again).max() <= 1
    assert (
        str(record)
        .splitlines()[-1]
        .startswith("view 2: Rotate" if cropped else "view 2: RandomCrop")
    )


def test_a_record_replays_a_clip():
    clips = noise(2, 3, 12, 12, 3)
    record = ja.explain(KEY, {"video": clips}, ja.RandomCrop(6))[1]
    expected = ja.augment_batch(KEY, {"video": clips}, ja.RandomCrop(6))["video"][1]
    assert np.array_equal(record.replay({"video": clips[1]})["video"], expected)


def test_a_photos_views_or_frames_make_a_row():
    large, small = noise(2, 224, 224, 3), noise(2, 96, 96, 3)
    sheet = ja.grid({"views": (large, small), "label": np.arange(2)}, ["a", "b"])
    assert np.array_equal(cell(sheet, 1, 0, lines=1), large[1])
    assert np.array_equal(cell(sheet, 1, 1, 96, lines=1), small[1])
    clips = noise(2, 3, 224, 224, 3)
    assert np.array_equal(cell(ja.grid({"video": clips}), 1, 2), clips[1, 2])


def test_normalised_float_and_deep_images_look_as_their_bytes():
    photos, own = ja.sample_photos(), ja.Normalize(0.5, 0.1)
    forms = [
        (ja.augment_batch(KEY, photos, ja.Normalize()), {}),
        (ja.augment_batch(KEY, photos, own), {"normalize": own}),
        (photos / 255, {}),
        (np.float32(photos), {}),
        (np.uint16(photos) * 257, {}),
        (np.tile(np.uint16(photos), 2) * 16, {"value_range": (0, 4080)}),
    ]
    for images, options in forms:
        assert difference(ja.grid(images, **options), ja.grid(photos)).max() <= 1


@pytest.mark.parametrize("kind", ["views", "clips"])
@pytest.mark.whole
def test_preview_draws_a_row_for_each_example(kind, folder, tmp_path):
    from jaxaug.cli.main import main

    views = "augment=[{type: Views, transforms: [Identity, {type: RandomInvert, count: 2}]}]"
    words = (
        [str(folder), "data.views=[{count: 3}]", views]
        if kind == "views"
        else ["own_code:clips", "augment=[Rotate]"]
    )
    out = tmp_path / "a.png"
    assert main(["preview", *words, "data.size=8", "--count", "2", "--out", str(out)]) == 0
    assert Image.open(out).width == 3 * 230 + 6 and 2 * 224 < Image.open(out).height < 3 * 224


@pytest.mark.parametrize(
    "names", [("pâte", "pöte"), ("кот", "пёс"), ("猫", "犬"), ("a", "a\u200b")]
)
def test_names_in_any_script_can_be_told_apart(names):
    image = np.zeros((1, 8, 8, 3), np.uint8)
    boxed = {"image": image, "boxes": np.float32([[[0, 0, 8, 8]]]), "box_labels": np.int32([[0]])}
    assert len({ja.grid(image, [name]).tobytes() for name in names}) == 2
    assert len({ja.grid(boxed, class_names=[name]).tobytes() for name in names}) == 2


@pytest.mark.whole
def test_only_a_character_that_no_font_has_is_drawn_as_its_escape():
    def drawn(text):
        return ja.grid(np.zeros((1, 8, 8, 3), np.uint8), [text]).tobytes()

    assert drawn("猫") == drawn("\\u732b") and drawn("к") != drawn("\\u043a")
