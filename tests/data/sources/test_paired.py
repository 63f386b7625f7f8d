"""An item's other pictures and dense maps get the crop of its image."""

import io
import json
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from support import assert_same, difference, encoded, joined, load, noise

import jaxaug
from jaxaug import InputError
from jaxaug.data import Items

SIZES = [(13, 30), (25, 17), (6, 9)]
CROPS = [(1, {"crop": x, "area": (0.3, 1)}) for x in ("random_resized", "random_clamped")]
CROPS += [(1, {"crop": "distorted_box", "area": (0.3, 1)})]
CROPS += [(None, {"crop": x}) for x in ("resize_center", "letterbox", "stretch")]


def enlarged(pixels, factor=4, first_axis=0):
    return pixels.repeat(factor, first_axis).repeat(factor, first_axis + 1)


def pairs(image="high"):
    """Each pixel of "low" is 4x4 pixels of "high"."""
    lows = [noise(*size, 3, seed=n) for n, size in enumerate(SIZES)]
    items = [{"low": low, "high": enlarged(low)} for low in lows]
    return [{"image": item.pop(image), **item} for item in items]


def npy(values):
    np.save(file := io.BytesIO(), values)
    return file.getvalue()


@pytest.mark.parametrize("keep_pixels", [False, True])
@pytest.mark.parametrize(("image", "other", "unit"), [("high", "low", 4), ("low", "high", 1)])
def test_a_pair_stays_aligned_to_the_pixel(image, other, unit, keep_pixels):
    source, options = Items(pairs(image), images=[other]), {"keep_pixels": keep_pixels}
    sizes = [{"size": (8 * unit, 10 * unit)}, {"step": 1, "size": 5 * unit}]
    batches = load(source, 2, size=sizes, crop="fixed", padding=2 * unit, **options)
    assert len({row.tobytes() for row in batches[0]["image"]}) > len(SIZES)
    for batch in batches + load(source, size=7 * unit, crop="fixed", **options):
        batch[image] = batch["image"]
        assert batch["low"].any()
        assert np.array_equal(batch["high"], enlarged(batch["low"], first_axis=1))


def test_a_pair_stays_aligned_through_the_crop_flips_and_quarter_turns(tmp_path):
    lows = [noise(*size, 3, seed=n) for n, size in enumerate(SIZES)]
    columns = {"image": [encoded(enlarged(x)) for x in lows], "low": list(map(encoded, lows))}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    data = {"train": str(tmp_path / "a.parquet"), "images": ["low"], "size": 24, "crop": "fixed"}
    config = {"data": data, "targets": {"images": ["low"]}, "train": {"batch_size": 64}}
    config["augment"] = ["HorizontalFlip", "VerticalFlip", "Rotate90"]
    config["normalize"] = {"mean": 0, "std": 1}
    (tmp_path / "a.yaml").write_text(json.dumps(config))
    pipeline = jaxaug.pipeline.load(tmp_path / "a.yaml")
    before, after = next(iter(pipeline.loader))["low"], next(iter(pipeline))
    high, low = (np.concatenate(after[name] * 255).round() for name in ("image", "low"))
    assert np.array_equal(high, enlarged(low, first_axis=1))
    ways = [np.rot90(x, n, (1, 2)) for x in (before, before[:, ::-1]) for n in range(4)]
    taken = np.array([np.all(way == low, axis=(1, 2, 3)) for way in ways])
    assert taken.any(axis=0).all() and taken.any(axis=1).all()


def by_pillow(values, placement, size, kind=Image.Resampling.BILINEAR):
    """`values` resized to where `placement` says that the photo lies on an output of `size`."""
    corners = placement[:4].reshape(2, 2) * size[0] / placement[4]
    scale = (corners[1] - corners[0]) / values.shape[1::-1]
    shown = corners.clip(0, size[::-1])
    window = (shown - corners[0]) / scale
    assert np.allclose(shown, shown.round(), atol=1e-3)
    image = Image.fromarray(values)
    if np.allclose(window, window.round(), atol=1e-3):
        image, window = image.crop(tuple(window.round().flat)), None
    (x0, y0), (x1, y1) = shown.round().astype(int)
    box = None if window is None else tuple(window.clip(0, image.size).flat)
    out = np.zeros((*size, *values.shape[2:]))
    out[y0:y1, x0:x1] = image.resize((x1 - x0, y1 - y0), kind, box)
    return out


@pytest.mark.parametrize(("count", "options"), CROPS)
def test_a_crop_that_resamples_cuts_the_same_part_of_every_field(count, options):
    items = []
    for n, (height, width) in enumerate(SIZES):
        sides = {"image": 6, "half": 3, "third": 2, "double": 12}
        item = {k: noise(height * x, width * x, 3, seed=n) for k, x in sides.items()}
        items.append(item | {"depth": noise(3 * height, 3 * width) / np.float32(7)})
    source = Items(items, images=["half", "third", "double"], dense=["depth"])
    [batch] = load(source, count, size=(36, 48), with_origin=True, with_index=True, **options)
    assert batch["third"].shape == (8, 12, 16, 3) and batch["depth"].shape == (8, 18, 24)
    for row in np.flatnonzero(batch["index"] >= 0):
        for name, values in items[batch["index"][row]].items():
            ours = batch[name][row]
            expected = by_pillow(values, batch["placement"][row], ours.shape[:2])
            inner = np.s_[2:-2, 2:-2] if options["crop"] == "resize_center" else np.s_[:]
            assert difference(ours, expected)[inner].max() <= (0.01 if name == "depth" else 1), name


def test_views_casts_and_grey_apply_to_every_picture():
    items = [{"image": x["image"], "a/b": x["low"], "depth": x["low"]} for x in pairs()]
    source, views = Items(items, images="a/b", dense="depth"), [{"size": 8}, {"size": 16}]
    [batch] = load(source, 1, crop="fixed", views=views, dtype="float16", channels=1)
    for high, low, depth in zip(batch["views"], batch["a/b"], batch["depth"], strict=True):
        assert low.dtype == np.float16 and np.array_equal(high, enlarged(low, first_axis=1))
        assert difference(depth @ [0.299, 0.587, 0.114], low[..., 0]).max() < 0.51


def test_nearest_copies_values_so_that_holes_do_not_bleed():
    depth = np.where(noise(12, 12) > 99, np.nan, noise(12, 12, seed=1)).astype(np.float32)
    source = Items([{"image": noise(24, 24, 3), "depth": depth}], nearest=["depth"])
    expected = Image.fromarray(depth).resize((20, 20), Image.Resampling.NEAREST)
    ours = load(source, size=(40, 48))[0]["depth"][0]
    np.testing.assert_array_equal(ours, np.pad(expected, ((0, 0), (2, 2))))


def test_files_parquet_and_tar_give_what_arrays_do(tmp_path):
    items, files = [], []
    for n, item in enumerate(pairs()):
        jpeg, depth = encoded(item["low"], "JPEG"), item["low"][..., 0] * np.uint16(200)
        low, points = np.asarray(Image.open(io.BytesIO(jpeg))), [[3.0 + n, 4], [9, 20]]
        items.append(item | {"low": low, "depth": depth, "keypoints": points})
        files.append({"png": encoded(item["image"]), "low.jpg": jpeg, "keypoints.npy": npy(points)})
        files[-1] |= {"depth.png": encoded(depth)} if n else {"depth.npy": npy(depth)}
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for n, own in enumerate(files):
            for ending, data in own.items():
                (member := tarfile.TarInfo(f"{n}.{ending}")).size = len(data)
                tar.addfile(member, io.BytesIO(data))
                (tmp_path / member.name).write_bytes(data)
    rows = [
        {"image": x["png"], "low": x["low.jpg"], "depth": item["depth"].tolist()}
        | {"keypoints": item["keypoints"]}
        for x, item in zip(files, items, strict=True)
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    paths = [
        row | {"low": tmp_path / f"{n}.low.jpg", "depth": next(tmp_path.glob(f"{n}.depth.*"))}
        for n, row in enumerate(rows)
    ]
    jaxaug.data.wait_until_compiled()
    options = {"images": ["low"], "dense": ["depth"], "size": 16, "cache": True}
    expected = load(items, 2, **options)
    assert expected[0]["depth"].max() > 10_000 and expected[0]["keypoints"].shape == (8, 2, 2)
    for source in (tmp_path / "a.tar", tmp_path / "a.parquet", paths):
        assert_same(load(source, 2, **options), expected)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"low": noise(13, 31, 3)}, "its 'low': it is 31x13, and not 1/4 times the image's 120x52"),
        ({"low": encoded(noise(30, 13, 3), "JPEG")}, "its 'low': it is 13x30"),
        ({"image": encoded(noise(53, 120, 3), "JPEG")}, "120x53"),
        ({"image": noise(3, 3, 3)}, "3x3"),
        ({"low": b"text"}, "its 'low': not an image"),
        ({"low": None}, "its 'low' is missing"),
        ({"depth": np.ones((26, 60))}, "its 'depth': it is 60x26"),
        ({"depth": np.ones((13, 30, 2))}, "its 'depth': it has 2 channels"),
        ({"depth": npy(np.ones((13, 30)))[:-9]}, "its 'depth': cannot be decoded"),
    ],
)
def test_an_item_that_does_not_line_up_is_broken(changes, reason):
    items = [item | {"depth": item["low"][..., 0]} for item in pairs()]
    source = Items([items[0] | changes, *items[1:]], images=["low"], dense=["depth"])
    with pytest.raises(InputError, match=f"item 0: .*{reason}"):
        load(source)
    assert reason in jaxaug.data.check(source).broken["the list, item 0"]
    batches = load(source, 1, crop="distorted_box", on_error="skip", with_index=True)
    assert set(joined(batches, "index")) == {1, 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "'low'.*Name a picture in images"),
        ({"images": ["lo"]}, "Did you mean 'low'"),
        ({"images": ["image"]}, "images cannot have 'image'"),
        ({"images": ["low"], "dense": ["low"]}, "both dense and images"),
        ({"images": ["low"], "fields": ["low"]}, "both images and fields"),
        ({"images": ["low"], "size": (8, 10)}, r"size=\(8, 10\) must be a multiple of 4.*'low'"),
        ({"dense": ["low"], "crop": "fixed", "padding": 2}, "padding=2 must be a multiple of 4"),
    ],
)
def test_what_cannot_stay_aligned_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        load(pairs(), 1, **options)


@pytest.mark.parametrize("size", [(8, 8), (6, 12)])
def test_the_factor_must_be_whole_and_the_same_on_both_sides(size):
    with pytest.raises(InputError, match=r"'low'.*one whole factor.*with an image of 12x12"):
        Items([{"image": noise(12, 12, 3), "low": noise(*size, 3)}], images=["low"])


def test_a_picture_with_a_labels_usual_name_is_no_label():
    arrays = {"x": noise(2, 8, 8, 3), "y": noise(2, 8, 8, 3, seed=1)}
    [batch] = load(arrays, batch_size=2, images=["y"])
    assert np.array_equal(batch["y"], arrays["y"]) and "label" not in batch


@pytest.mark.parametrize("name", ["image", "low"])
def test_a_turned_picture_needs_exif_to_be_set(name):
    item, (tags := Image.Exif())[0x0112] = pairs()[0], 3
    source = [item | {name: encoded(item[name][::-1, ::-1], exif=tags)}]
    with pytest.raises(InputError, match=r"item 0 is turned.*exif=True"):
        load(source, images=["low"])
    assert_same(load(source, images=["low"], exif=True), load([item], images=["low"]))


def test_a_mixture_carries_them_and_a_pack_and_clips_refuse_them(tmp_path):
    source = Items(pairs(), images=["low"])
    assert_same(load(jaxaug.data.Mixture([source])), load(source))
    same_size = Items([{"image": noise(8, 8, 3), "low": noise(8, 8, 3)}], images=["low"])
    with pytest.raises(InputError, match=r"'low': images at scale 1/4.*'low': images at scale 1"):
        jaxaug.data.Mixture([source, same_size])
    with pytest.raises(InputError, match="cannot hold 'low'"):
        jaxaug.data.pack(source, tmp_path / "packed")
    with pytest.raises(InputError, match="no clips with 'low'"):
        load([{"video": noise(2, 8, 8, 3), "low": noise(8, 8, 3)}], images=["low"])


def test_dali_refuses_them():
    pytest.importorskip("nvidia.dali")
    with pytest.raises(InputError, match="cannot do 'low'"):
        load(pairs(), 1, images=["low"], decoder="dali")
