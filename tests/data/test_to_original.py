"""`with_origin` and `to_original`: from a batch back to the photo."""

import io
import json

import jax
import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import encoded, joined, load, noise, shared_data, small_coco, touch_images

import jaxaug
from jaxaug import InputError
from jaxaug.data import to_original

CROPS = [
    (2, {"crop": "random_resized", "area": (0.3, 1)}),
    (2, {"crop": "random_clamped", "area": (0.3, 1)}),
    (2, {"crop": "distorted_box", "area": (0.3, 1)}),
    (2, {"crop": "fixed", "padding": 9}),
    (None, {"crop": "fixed"}),
    (None, {"crop": "resize_center"}),
    (None, {"crop": "resize_center", "crop_first": True}),
    (None, {"crop": "letterbox"}),
    (None, {"crop": "stretch"}),
    (2, {"size": [{"size": 48}, {"step": 1, "size": (80, 72)}], "area": (0.3, 1)}),
]
SIZES = [(50, 120), (101, 67), (40, 40)]


def ramp(height, width):
    """A pixel's red and green are twice its column and its row."""
    rows, columns = np.indices((height, width))
    return np.uint8(np.stack([2 * columns, 2 * rows, np.full_like(rows, 255)], axis=-1))


def assert_leads_back(batch, images, **view):
    """What the pixels say of their own place in the photo is what `to_original` says."""
    centres = np.indices(images.shape[1:3])[::-1].transpose(1, 2, 0) + 0.5
    given = {"keypoints": np.stack([centres] * len(images)), "dense": images}
    rows = zip(to_original(batch, given, **view), images, batch["original_size"], strict=True)
    for back, image, size in rows:
        if size.any():
            assert tuple(size) in SIZES
            shown = image[..., 2] == 255
            errors = (back["keypoints"] - 0.5 - image[..., :2] / 2)[shown]
            assert np.abs(errors).max() < 0.8 and np.abs(errors.mean(0)).max() < 0.3
            seen = back["dense"][..., 2] > 254.9
            assert seen.mean() > 0.1
            assert np.abs(back["dense"] - ramp(*size))[seen].mean() < 0.5


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("ramps")
    for n, size in enumerate(SIZES):
        touch_images(root, f"a/{n}.png", pixels=ramp(*size))
    return root


@pytest.fixture
def coco(tmp_path):
    touch_images(tmp_path, "a.png", "sub/b.png")

    def write(content=None, name="set.json"):
        (tmp_path / name).write_text(json.dumps(content or small_coco()))
        return tmp_path / name

    return write


def test_the_true_boxes_and_masks_of_coco_come_back():
    path = shared_data("coco_sample") / "instances.json"
    options = {"batch_size": 4, "size": 640, "training": False, "with_origin": True}
    truth = COCO(path)
    for size in (640, (250, 333)):  # most of these photos fit 640 as they are
        loader = jaxaug.data.load(path, masks="instances", **options | {"size": size})
        results, overlaps = [], []
        for batch in loader:
            names = "boxes", "box_labels", "box_valid", "instances"
            rows = to_original(batch, {name: batch[name] for name in names})
            for image_id, row in zip(batch["image_id"].tolist(), rows, strict=True):
                for k in np.flatnonzero(row["box_valid"]):
                    x0, y0, x1, y1 = row["boxes"][k].tolist()
                    ids = {"category_id": loader.category_ids[row["box_labels"][k]]}
                    ids |= {"image_id": image_id, "score": 1}
                    results.append(ids | {"bbox": [x0, y0, x1 - x0, y1 - y0]})
                    true = truth.annToMask(truth.imgToAnns[image_id][k]) > 0
                    overlaps.append(iou(row["instances"] == k + 1, true))
        scorer = COCOeval(truth, truth.loadRes(results), "bbox")
        scorer.evaluate(), scorer.accumulate(), scorer.summarize()
        assert len(results) == len(truth.anns) and scorer.stats[0] == pytest.approx(1)
        assert np.mean(overlaps) >= (0.95 if size == 640 else 0.85)


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def test_the_class_masks_of_coco_come_back():
    source = jaxaug.data.Coco(path := shared_data("coco_sample") / "instances.json", masks=True)
    truth, overlaps = COCO(path), []
    for batch in load(source, size=640, crop="stretch", with_origin=True):
        rows = to_original(batch, {"mask": batch["mask"]})
        for image_id, row in zip(batch["image_id"].tolist(), rows, strict=True):
            true = np.zeros_like(row["mask"])
            for each in sorted(truth.imgToAnns[image_id], key=lambda x: -x["area"]):
                true[truth.annToMask(each) > 0] = source.category_ids.index(each["category_id"]) + 1
            overlaps += [iou(row["mask"] == c, true == c) for c in np.unique(true[true > 0])]
    assert len(overlaps) > 30 and np.mean(overlaps) >= 0.95


@pytest.mark.parametrize(("count", "options"), CROPS)
def test_every_crop_leads_back(folder, count, options):
    for batch in load(folder, count, **{"size": (56, 64), "with_origin": True, **options}):
        assert_leads_back(batch, batch["image"])


def test_each_view_leads_back(folder):
    views = [{"size": 64}, {"size": 48, "crop": "letterbox"}]
    [batch] = load(folder, 1, views=views, area=(0.3, 1), with_origin=True)
    for view in range(2):
        assert_leads_back(batch, batch["views"][view], view=view)
    with pytest.raises(InputError, match="batch with views, view must be"):
        to_original(batch, {})


def test_a_clip_leads_back():
    clips = [{"video": np.stack([ramp(*size)] * 3)} for size in SIZES]
    [batch] = load(clips, 1, size=64, area=(0.3, 1), with_origin=True)
    assert_leads_back(batch, batch["video"][:, 2])


@pytest.mark.parametrize("decoder", ["cpu", "dali"])
@pytest.mark.parametrize("exif", [None, False])
def test_a_turned_photo_leads_back_to_the_way_up_that_it_was_given(tmp_path, exif, decoder):
    if decoder == "dali":
        pytest.importorskip("nvidia.dali")
    jaxaug.data.wait_until_compiled()
    (tmp_path / "a").mkdir()
    photos = []
    for n in range(1, 9):
        (tags := Image.Exif())[0x0112] = n
        (tmp_path / f"a/{n}.jpg").write_bytes(file := encoded(ramp(50, 120), "JPEG", exif=tags))
        photo = Image.open(io.BytesIO(file))
        photos.append(np.asarray(photo if exif is False else ImageOps.exif_transpose(photo)))
    [batch] = load(tmp_path, size=64, exif=exif, decoder=decoder, with_origin=True)
    for photo, row in zip(photos, to_original(batch, {"dense": batch["image"]}), strict=True):
        assert np.nanmean(np.abs(row["dense"] - photo)) < 1


@pytest.mark.parametrize(
    ("name", "dtype", "outside"),
    [("mask", "int8", 255), ("mask", bool, False), ("instances", "uint8", -1)],
)
def test_a_map_may_be_coarser_and_marks_what_the_crop_cut_off(name, dtype, outside):
    [batch] = load([noise(16, 32, 3)], size=16, batch_size=1, crop="fixed", with_origin=True)
    coarse = (noise(4, 4) > 127).astype(dtype)
    expected = np.full((16, 32), outside)
    expected[:, 8:24] = np.kron(coarse, np.ones((4, 4)))
    assert np.array_equal(to_original(batch, {name: coarse[None]})[0][name], expected)


def test_boxes_are_clipped_and_padding_and_skipped_rows_are_empty(coco, tmp_path):
    (tmp_path / "sub/b.png").write_bytes(b"broken")
    [batch] = load(coco(), size=(64, 128), batch_size=3, with_origin=True, on_error="skip")
    given = {"boxes": [[[0, 8, 40, 70]]] * 3, "scores": [[0.5]] * 3}
    rows = [{k: x.tolist() for k, x in row.items()} for row in to_original(batch, given)]
    assert rows == [{"boxes": [[0, 4, 4, 32]], "scores": [0.5]}, *[{"boxes": [], "scores": []}] * 2]
    assert batch["image_id"].tolist() == [51, -1, -1]
    assert batch["placement"][0].tolist() == [32, 0, 96, 64, 64, 128]


def test_the_fields_pass_through_the_device_stage(coco):
    batches = load(coco(), size=64, keypoints=True, with_origin=True)
    [batch] = jaxaug.prefetch(batches)
    step = jax.vmap(lambda x: jaxaug.augment_batch(jax.random.key(0), x, jaxaug.HorizontalFlip(0)))
    batch = jax.jit(step)(batch)
    rows = to_original(batch, {name: batch[name] for name in ("boxes", "keypoints")})
    assert len(rows) == 8 and rows[0]["boxes"][0].tolist() == [4, 8, 20, 28]
    assert rows[0]["keypoints"][0].tolist() == [[6.5, 10.5], [9.5, 9.5]]


@pytest.mark.parametrize("first", ["a7", "51", 2**40])
def test_ids_that_jax_cannot_hold_come_as_text(coco, first):
    content = small_coco()
    content["images"][0]["id"] = first
    content["annotations"] = [each | {"image_id": first} for each in content["annotations"]]
    [batch] = jaxaug.prefetch(load(coco(content), with_origin=True))
    assert batch["image_id"][:3].tolist() == [str(first), "52", ""]


def test_category_ids_follow_the_labels(coco, folder):
    def ids(source, **options):
        return jaxaug.data.load(
            source, batch_size=1, size=8, training=False, **options
        ).category_ids

    assert ids(coco()) == [2, 10] and ids(folder) is None
    assert ids(coco(), class_names=["swan", "goose", "duck"]) == [10, None, 2]
    other = small_coco()
    other["categories"] = [{"id": 2, "name": "auk"}, {"id": 10, "name": "duck"}]
    assert ids(jaxaug.data.Mixture([coco(), coco(other, "other.json")])) == [2, None, 10]


def test_a_mixture_has_no_id_for_a_part_without_any(coco):
    items = [{"image": noise(9, 7, 3), "boxes": [[1, 1, 5, 5]], "box_labels": ["duck"]}]
    batches = load(jaxaug.data.Mixture([coco(), items]), with_origin=True)
    assert joined(batches, "image_id").tolist() == [51, 52, -1]
    assert joined(batches, "original_size").tolist() == [[32, 32], [32, 32], [9, 7]]


def test_a_shrunk_pack_leads_back_to_the_photo_even_if_packed_again(coco, folder, tmp_path):
    jaxaug.data.pack(coco(), tmp_path / "small", max_resolution=16)
    jaxaug.data.pack(tmp_path / "small", tmp_path / "again")
    source = jaxaug.data.Pack(tmp_path / "again", class_names=["swan", "duck"])
    [batch] = load(source, with_origin=True)
    assert source.category_ids == [10, 2] and batch["image_id"][:2].tolist() == [51, 52]
    assert to_original(batch, {"boxes": batch["boxes"]})[0]["boxes"][0].tolist() == [4, 8, 20, 28]
    jaxaug.data.pack(folder, tmp_path / "ramps", max_resolution=100, mode="raw")
    [batch] = load(tmp_path / "ramps", size=64, with_origin=True)
    assert_leads_back(batch, batch["image"])


def test_a_pack_that_does_not_know_the_sizes_is_refused(folder, tmp_path):
    jaxaug.data.pack(folder, tmp_path / "drafted", max_resolution=16, draft=True)
    jaxaug.data.pack(folder, tmp_path / "old", max_resolution=16)
    manifest = json.loads((path := tmp_path / "old/jaxaug-pack.json").read_text())
    del manifest["settings"]["origin"]
    path.write_text(json.dumps(manifest))
    for source in (tmp_path / "drafted", tmp_path / "old", jaxaug.data.Mixture([tmp_path / "old"])):
        assert load(source)
        with pytest.raises(InputError, match=r"with_origin cannot be .* has shrunk images"):
            load(source, with_origin=True)


def test_an_items_own_field_is_never_overwritten():
    items = {"image": noise(2, 8, 8, 3), "image_id": [7, 8], "placement": [1, 2]}
    with pytest.raises(InputError, match="with_origin adds 'placement'"):
        load(items, with_origin=True)
    batches = load(items, with_origin=True, fields=["image_id"])
    assert joined(batches, "image_id").tolist() == [7, 8]


@pytest.mark.parametrize(
    ("changes", "predictions", "message"),
    [
        ({}, {"bboxes": np.zeros((8, 4))}, "Did you mean 'boxes'"),
        ({}, {"boxes": np.zeros((7, 1, 4))}, r"batch's rows are \(8,\)"),
        ({}, {"boxes": np.zeros((8, 1, 5))}, r"must be \(\.\.\., 4\)"),
        ({}, {"boxes": [np.zeros((n, 4)) for n in range(8)]}, "Pad its rows"),
        ({}, {"mask": np.zeros((8, 8, 8))}, "argmax"),
        ({}, {"dense": np.zeros((8, 3, 8, 8))}, "proportions"),
        ({}, np.zeros((8, 4)), "must be a dict"),
        ({"image": np.zeros((8, 4, 4, 3))}, {}, "invert_batch"),
        ({"placement": None}, {}, "with_origin=True"),
    ],
)
def test_what_cannot_be_taken_back_is_refused(folder, changes, predictions, message):
    batch = load(folder, with_origin=True)[0] | changes
    with pytest.raises(InputError, match=message):
        to_original({name: x for name, x in batch.items() if x is not None}, predictions)
