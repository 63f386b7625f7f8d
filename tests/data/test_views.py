"""Several crops of one photo, clips, pixels that are kept as they are, and a schedule of sizes."""

import io
import itertools

import numpy as np
import pytest
import tifffile
from PIL import Image
from support import difference, encoded, joined, load, noise, said, shared_data, tagged

import jaxaug
from jaxaug import InputError
from jaxaug.data.batching.tf_setup import tf

VIEWS = [{"count": 2, "area": (0.4, 1)}, {"count": 3, "size": 12, "area": (0.05, 0.4)}]


def ramp(height=200, width=240):
    """Each pixel tells where it is."""
    return np.uint8(np.stack([*np.indices((height, width)), np.zeros((height, width))], axis=-1))


def test_views_have_their_own_sizes_areas_and_crops():
    [batch] = load([(ramp(), 3)], 1, batch_size=200, size=40, views=VIEWS)
    assert "image" not in batch and batch["label"].tolist() == [3] * 200
    assert [view.shape[1:] for view in batch["views"]] == [(40, 40, 3)] * 2 + [(12, 12, 3)] * 3
    for view, (least, most) in zip(batch["views"], [(0.4, 1)] * 2 + [(0.05, 0.4)] * 3, strict=True):
        sides = (view[:, -1, -1, :2] - view[:, 0, 0, :2].astype(int)) / (1 - 1 / view.shape[1])
        areas = sides.prod(axis=1) / (200 * 240)
        assert least * 0.9 < areas.min() < least * 1.2 and most * 0.85 < areas.max() < most * 1.05
    corners = np.array([view[:, 0, 0, 0] for view in batch["views"]])
    assert np.abs(np.corrcoef(corners) - np.eye(5)).max() < 0.3


@pytest.mark.parametrize("crop", ["random_resized", "distorted_box"])
def test_views_of_a_jpeg_are_those_of_its_whole_pixels_and_the_first_is_the_usual_crop(crop):
    paths = sorted(shared_data("imagenet_sample").glob("*.JPEG"))[:8]
    pixels = [np.asarray(Image.open(path).convert("RGB")) for path in paths]
    options = {"size": 32, "crop": crop}
    [files], [arrays] = (load(x, 1, views=VIEWS, **options) for x in (paths, pixels))
    assert all(map(np.array_equal, files["views"], arrays["views"]))
    assert np.array_equal(files["views"][0], load(paths, 1, area=(0.4, 1), **options)[0]["image"])


def test_each_view_has_its_own_boxes_and_mask():
    image, mask = np.zeros((60, 80, 3), np.uint8), np.zeros((60, 80), np.uint8)
    image[20:40, 30:50], mask[20:40, 30:50] = 255, 1
    item = {"image": image, "mask": mask, "boxes": [[30, 20, 50, 40]]}
    [batch] = load([item], 1, size=48, views=VIEWS, max_boxes=1, dtype="float32")
    for view, mask, boxes in zip(batch["views"], batch["mask"], batch["boxes"], strict=True):
        assert view.dtype == np.float32 and np.mean((view[..., 0] > 127) == mask) > 0.98
        areas = np.prod(boxes[:, 0, 2:] - boxes[:, 0, :2], axis=1)
        assert np.abs(areas - mask.sum(axis=(1, 2))).max() <= mask.shape[1]


def test_the_dataset_has_the_views_too(folder):
    loader = jaxaug.data.load(folder, batch_size=4, size=8, training=True, views=VIEWS)
    ours, theirs = next(iter(loader)), next(loader.dataset.as_numpy_iterator())
    assert len(theirs["views"]) == 5 and all(map(np.array_equal, ours["views"], theirs["views"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"views": []}, "1 to 256 views"),
        ({"views": [{"count": 200}] * 2}, "1 to 256 views"),
        ({"views": [{"scale": (0.1, 1)}]}, "views.0.scale.*'area'"),
        ({"views": [{"crop": "random_resized"}]}, "training only"),
        ({"frames": 4}, "for a source of clips"),
        ({"keep_pixels": True, "channels": 1}, "does not go with channels=1"),
        ({"keep_pixels": True, "fill": 9}, "does not go with fill"),
        ({"size": [{"size": 8}, {"size": 16}]}, "later step or epoch"),
        ({"size": [{"step": 3, "size": 8}]}, "from 0 on"),
        ({"size": [{"size": 8}, {"steps": 3, "size": 9}]}, "entry 1: unknown key 'steps'"),
        ({"size": [{"step": i, "size": 8} for i in range(17)]}, "at most 16"),
    ],
)
def test_options_that_cannot_be_followed_are_named(folder, options, message):
    with pytest.raises(InputError, match=message):
        load(folder, **options)


def clip(frames, first=0):
    return np.stack([tagged(first + number, (40, 48)) for number in range(frames)])


@pytest.mark.parametrize("form", [np.asarray, list, lambda x: list(map(encoded, x))])
@pytest.mark.parametrize("key", ["video", "frames", "image"])
def test_a_clips_frames_share_one_crop(form, key):
    [batch] = load([{key: form(clip(5)), "label": 2}], 1, size=16)
    video = batch["video"]
    assert video.shape == (8, 5, 16, 16, 3) and batch["label"].tolist() == [2] * 8
    assert np.all(video[..., 0] == np.arange(5)[:, None, None])
    assert np.all(video[..., 1:] == video[:, :1, ..., 1:])
    assert np.array_equal(video[:, 0], load([clip(1)[0]], 1, size=16)[0]["image"])


def test_frames_start_anywhere_in_training_and_lie_in_the_middle_in_evaluation():
    source, options = [(clip(12), 0)], {"frames": 3, "frame_stride": 4}
    numbers = joined(load(source, 10, **options), "video")[:, :, 0, 0, 0]
    assert {tuple(row) for row in numbers.tolist()} == {(i, i + 4, i + 8) for i in range(4)}
    assert joined(load(source, **options), "video")[0, :, 0, 0, 0].tolist() == [1, 5, 9]


def test_a_short_clip_repeats_its_last_frame(caplog):
    video = joined(load([(clip(2), 0)], frames=4), "video")
    assert video[0, :, 0, 0, 0].tolist() == [0, 1, 1, 1] and not said(caplog)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([(clip(2), 0), (clip(3), 0)], "2 to 3 frames. Set frames"),
        ([(clip(2), 0)] * 20 + [(clip(3), 0)], "item 20 has 3 frames"),
        ([{"video": [tagged(0), tagged(0, (9, 9))]}], "item 0: it has frames of 24x20 and of 9x9"),
        ([{"video": [encoded(tagged(0)), b"text"]}], "item 0: not an image"),
        ([{"video": clip(4).transpose(3, 0, 1, 2)}], r"item 0 .*Transpose it to \(T, H, W, C\)"),
        ([{"video": "film.mp4"}], "decodes no video files"),
        ([{"video": clip(2), "mask": np.zeros((40, 48), np.uint8)}], "no clips with masks"),
    ],
)
def test_clips_that_cannot_be_batched_are_named(source, message):
    with pytest.raises(InputError, match=message):
        load(source)


def test_check_reads_every_frame_and_pack_refuses_clips(tmp_path):
    source = [{"video": [encoded(tagged(0)), last]} for last in (encoded(tagged(1)), b"text")]
    assert list(jaxaug.data.check(source).broken) == ["the list, item 1"]
    with pytest.raises(InputError, match="no clips"):
        jaxaug.data.pack(source, tmp_path / "pack")


def deep(dtype, channels):
    values = np.random.default_rng(0).uniform(0, 30_000, (20, 24, channels))
    return values.astype(dtype)


def tiff(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, **options)
    return file.getvalue()


def page_by_page(pixels):
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        for plane in pixels.transpose(2, 0, 1):
            writer.write(plane)
    return file.getvalue()


PLANES = {"photometric": "minisblack", "planarconfig": "separate"}
KEPT = {
    "array": (deep("uint16", 13), lambda x: x),
    "signed array": (-deep("int16", 2), lambda x: x),
    "channels first": (deep("float32", 4), lambda x: x.transpose(2, 0, 1)),
    "grey PNG": (deep("uint16", 1), lambda x: encoded(x[..., 0])),
    "RGBA PNG": (deep("uint16", 4), lambda x: tf.io.encode_png(x).numpy()),
    "8-bit RGBA PNG": (noise(20, 24, 4), encoded),
    "RGB TIFF": (deep("uint16", 3), tiff),
    "big-endian TIFF": (deep("uint16", 3), lambda x: tiff(x, byteorder=">", compression="zlib")),
    "TIFF of planes": (deep("float32", 7), lambda x: tiff(x.transpose(2, 0, 1), **PLANES)),
    "TIFF of rows": (deep("uint16", 13), lambda x: tiff(x, photometric="minisblack")),
    "TIFF of pages": (deep("uint16", 5), page_by_page),
    "PNG with more after its end": (
        deep("uint16", 3),
        lambda x: tf.io.encode_png(x).numpy() + b"\n",
    ),
    "negative TIFF": (noise(20, 24, 1), lambda x: tiff(255 - x[..., 0], photometric="miniswhite")),
    "booleans": (noise(20, 24, 1) // 128 * 255, lambda x: x > 0),
    "LZW TIFF": (deep("float32", 1), lambda x: encoded(x[..., 0], "TIFF", compression="tiff_lzw")),
}


@pytest.mark.parametrize("case", KEPT)
def test_kept_pixels_come_as_they_are_stored(case):
    pixels, store = KEPT[case]
    [ours] = joined(
        load([(store(pixels), 0)], size=(20, 24), crop="fixed", keep_pixels=True), "image"
    )
    assert ours.dtype == pixels.dtype and np.array_equal(ours, pixels)


@pytest.mark.parametrize(
    "options", [{"count": 2}, {}, {"crop": "letterbox", "interpolation": "bicubic"}]
)
def test_kept_pixels_get_the_crops_of_8_bit_ones(options, photos):
    options = {"size": (64, 48), **options}
    usual = joined(load(list(photos), **options), "image")
    kept = joined(load(list(photos.astype(np.uint16)), keep_pixels=True, **options), "image")
    assert kept.dtype == np.uint16 and np.mean(difference(kept.clip(0, 255), usual) <= 1) > 0.999


def test_an_image_with_other_channels_or_bits_than_the_first_is_named():
    source = [deep("uint16", 5), deep("uint16", 6), deep("float32", 5)]
    with pytest.raises(InputError, match=r"item 1: it has 6 channels of uint16, but the first"):
        load(source, keep_pixels=True)
    assert len(jaxaug.data.check(source, keep_pixels=True).broken) == 2
    with pytest.raises(InputError, match="set keep_pixels"):
        load(source)


@pytest.mark.parametrize("shape", [(13, 20, 24), (200, 20, 20)])
def test_many_bands_before_the_rows_are_refused(shape):
    bands = np.ones(shape, np.uint16)
    with pytest.raises(InputError, match=r"item 0 .*Transpose them to \(H, W, C\)"):
        load([bands], keep_pixels=True, on_error="skip")
    for given in (bands.transpose(1, 2, 0), tiff(bands, **PLANES)):
        assert load([given], keep_pixels=True)[0]["image"].shape[-1] == shape[0]


def test_a_tiff_whose_pages_go_in_a_circle_is_named():
    data = bytearray(tiff(deep("uint16", 1)[..., 0]))
    after_the_tags = 10 + 12 * int.from_bytes(data[8:10], "little")
    data[after_the_tags : after_the_tags + 4] = data[4:8]
    with pytest.raises(InputError, match=r"item 0: .*(circle|circular)"):
        load([bytes(data)], keep_pixels=True)


SCHEDULE = [{"size": 8}, {"epoch": 1, "size": 12}, {"epoch": 1.5, "size": (16, 20)}]


def test_a_schedule_gives_each_step_the_batch_of_its_size_from_any_start(folder):
    sizes = [8] * 5 + [12] * 2 + [(16, 20)] * 2  # an epoch is 37 / 8 steps
    expected = [load(folder, 1, size=x, start_step=i)[0]["image"] for i, x in enumerate(sizes)]
    for start in (0, 5, 6, 8):
        ours = load(folder, 9 - start, size=SCHEDULE, start_step=start)
        assert all(
            np.array_equal(x["image"], y) for x, y in zip(ours, expected[start:], strict=True)
        )
    loader = jaxaug.data.load(folder, batch_size=8, size=SCHEDULE, training=True)
    ours = itertools.islice(loader.dataset.as_numpy_iterator(), 9)
    assert all(np.array_equal(x["image"], y) for x, y in zip(ours, expected, strict=True))
    assert load(folder, size=SCHEDULE)[0]["image"].shape[1:3] == (16, 20)
