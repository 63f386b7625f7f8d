"""What each field of an item is taken for: a label, boxes, a split, or one that passes through."""

import enum

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image
from support import boxes_of, encoded, joined, load, said, tagged, touch_images, whole

import jaxaug
from jaxaug import InputError
from jaxaug.data.sources.kinds import open_source

STRIPE = np.tile(np.arange(32) < 8, (32, 1)).astype(np.uint8)
IMAGE = np.dstack([255 * STRIPE] * 3)
CORNERS = [4, 8, 20, 28]


class Own:
    """A data set whose items cannot be looked at ahead without reading them."""

    def __init__(self, items, **attributes):
        self._items = items
        vars(self).update(attributes)

    def __len__(self):
        return len(self._items)

    def __getitem__(self, index):
        return self._items[index]


class BoundingBoxes(np.ndarray):
    """Has what jaxaug reads of torchvision's `tv_tensors.BoundingBoxes`."""

    def __new__(cls, values, format, canvas_size=(32, 32)):
        boxes = np.asarray(values).view(cls)
        boxes.format = enum.Enum("BoundingBoxFormat", [format])[format]
        boxes.canvas_size = canvas_size
        return boxes


@pytest.mark.parametrize("key", ["label", "target"])
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, encoded, Image.fromarray])
def test_a_label_for_each_pixel_is_refused_until_it_is_called_a_mask(key, form):
    source = [{"image": IMAGE, key: form(STRIPE)}] * 8
    for options in ({}, {"label_type": "float"}):
        with pytest.raises(InputError, match=f"each pixel.*mask_feature='{key}'"):
            load(source, **options)
    [batch] = load(source, 1, size=32, mask_feature=key)
    assert batch.keys() == {"image", "mask"} and np.any(batch["mask"] != STRIPE)
    assert np.mean((batch["image"][..., 0] > 127) == batch["mask"]) > 0.97
    assert load(source, 1, label_type="none")[0].keys() == {"image"}


def test_a_pair_of_arrays_may_be_images_and_masks():
    fields = whole((np.stack([IMAGE] * 3), np.stack([STRIPE] * 3)))[1]
    assert np.array_equal(fields["mask"], [STRIPE] * 3) and "video" not in fields


ON_THE_IMAGE = {
    "clean": IMAGE,
    "low": IMAGE[::4, ::4].transpose(2, 0, 1),
    "depth": np.float32(STRIPE),
    "right": encoded(IMAGE),
    "left": Image.fromarray(IMAGE),
    "face_landmarks": np.float32([[4, 8]]),
    "bbox": CORNERS,
    "xmin": 4,
    "objects": BoundingBoxes([CORNERS], "XYXY"),
}


@pytest.mark.parametrize("key", ON_THE_IMAGE)
def test_a_field_on_the_image_is_refused_until_it_is_left_out(key, caplog):
    source = [{"image": encoded(IMAGE), "age": 3, key: ON_THE_IMAGE[key]}]
    for fields in (None, [key]):
        with pytest.raises(InputError, match=f"'{key}'.*lies on the image.*set fields"):
            load(source, fields=fields)
    assert load(source, 1, fields=["age"])[0].keys() == {"image", "age"} and not said(caplog)


def test_a_large_matrix_passes_once_it_is_named():
    matrix = np.ones((16, 77), np.float32)
    with pytest.raises(InputError, match=r"'tokens'.*name it in fields"):
        load([{"image": IMAGE, "tokens": matrix}])
    assert whole([{"image": IMAGE, "tokens": matrix}], fields=["tokens"])[1]["tokens"].all()
    with pytest.raises(InputError, match="set label_type"):
        load([{"image": IMAGE, "label": matrix}])
    assert whole([{"image": IMAGE, "label": matrix}], label_type="float")[1]["label"].all()


def test_a_row_number_a_missing_remark_and_a_replaced_label_do_no_harm():
    source = {"image": [IMAGE] * 2, "index": [7, 3], "note": ["odd", np.nan]}
    fields = whole(source | {"label": [5, 6], "coarse": [1, 0]}, label_feature="coarse")[1]
    assert fields.keys() == {"image", "label", "note", "valid"}
    assert fields["note"].tolist() == ["odd", ""] and fields["label"].tolist() == [1, 0]


def after_backgrounds(**last):
    return [{"image": IMAGE}] * 70 + [{"image": IMAGE, **last}]


@pytest.mark.parametrize("key", ["box_labels", "labels"])
def test_boxes_after_many_items_without_any_are_kept(key):
    items = after_backgrounds(boxes=[CORNERS], **{key: [2]})
    with pytest.raises(InputError, match=r"item 70 has 'boxes'.*max_boxes"):
        load(Own(items), on_error="skip", fields=[])
    for fields in (whole(items)[1], whole(Own(items), max_boxes=1)[1]):
        assert boxes_of(fields) == [[]] * 70 + [[CORNERS]] and fields["box_labels"][70, 0] == 2
    with pytest.raises(InputError, match="max_boxes=1 cannot be followed: the list has no boxes"):
        load(items[:70], max_boxes=1)


@pytest.mark.parametrize(
    ("last", "advice", "options", "kept"),
    [
        ({"mask": STRIPE}, "mask_feature", {"mask_feature": "mask", "on_error": "skip"}, 1),
        ({"label": 1}, "label_type", {"label_type": "none"}, 71),
        ({"depth": STRIPE}, "fields", {"fields": []}, 71),
    ],
)
def test_what_only_a_late_item_has_is_refused(last, advice, options, kept):
    items = after_backgrounds(**last)
    with pytest.raises(InputError, match=f"item 70 has '{next(iter(last))}'.*{advice}"):
        load(Own(items), on_error="skip")
    with pytest.raises(InputError, match=next(iter(last))):
        load(items)
    assert len(joined(load(Own(items), **options), "image")) == kept


@pytest.mark.parametrize(
    ("stated", "box"), [("XYXY", CORNERS), ("XYWH", [4, 8, 16, 20]), ("CXCYWH", [12, 18, 16, 20])]
)
def test_boxes_that_state_their_format_are_read_so(stated, box):
    boxes = BoundingBoxes([box], stated)
    for item in ((IMAGE, {"boxes": boxes, "labels": [0]}), (IMAGE, boxes)):
        assert boxes_of(whole([item])[1]) == [[CORNERS]]


@pytest.mark.parametrize(
    ("boxes", "options", "message"),
    [
        (BoundingBoxes([CORNERS], "XYWH"), {"box_format": "xyxy"}, "XYWH, but box_format"),
        (BoundingBoxes([[*CORNERS, 30]], "XYWHR"), {}, "format XYWHR"),
        (BoundingBoxes([CORNERS], "XYXY", (64, 64)), {}, "annotated as 64x64"),
    ],
)
def test_boxes_that_state_something_else_are_named(boxes, options, message):
    with pytest.raises(InputError, match=f"item 0.*{message}"):
        load([(IMAGE, boxes)], **options)


def test_a_negative_side_needs_the_format_stated(caplog):
    source = [{"image": IMAGE, "boxes": [[20, 8, 4, 18], [40, 40, 50, 50]]}]
    with pytest.raises(InputError, match=r"item 0 has a box with a negative side.*box_format"):
        load(source, on_error="skip")
    assert boxes_of(whole(source, box_format="xywh")[1]) == [[[20, 8, 24, 26]]]
    assert boxes_of(whole(source, box_format="xyxy")[1]) == [[[4, 8, 20, 18]]]


@pytest.mark.parametrize(
    "labels",
    [
        [f"a photo of {count} ducks" for count in range(3)],
        [f"a photo of {count // 2} ducks" for count in range(40)],
        [f"id{count}" for count in range(40)],
    ],
    ids=["few", "each twice", "ids"],
)
def test_captions_become_classes_only_on_request(labels):
    source = [(IMAGE, label) for label in labels]
    with pytest.raises(InputError, match="label_type to 'text'"):
        load(source)
    assert whole(source, label_type="text")[1]["label"].tolist() == labels
    assert set(whole(source, label_type="class")[0]) == set(labels)


def test_several_captions_for_an_image_are_no_classes_but_long_names_that_repeat_are():
    with pytest.raises(InputError, match="label_type"):
        load([(IMAGE, [f"{n} ducks on a pond", f"a pond with {n} ducks"]) for n in range(9)])
    names = ["Audi S4 Sedan 2007", "Fiat 500 Convertible 2012"]
    assert whole([(IMAGE, name) for name in names * 6])[0] == names


@pytest.mark.parametrize("missing", [None, float("nan")])
def test_a_missing_label_is_no_class(missing):
    with pytest.raises(InputError, match=r"item 2 has the label (None|nan)"):
        load([(IMAGE, label) for label in ("cat", "dog", missing)], on_error="skip")


@pytest.mark.parametrize("odd", ["#N/A", "", "Cat"])
def test_a_name_that_is_no_class_is_refused_until_the_classes_are_given(odd):
    source = [(IMAGE, label) for label in ("cat", "dog", odd)]
    with pytest.raises(InputError, match=f"'{odd}'.*class_names"):
        load(source)
    assert whole(source, class_names=[odd, "cat", "dog"])[1]["label"].tolist() == [1, 2, 0]


def table(key="split", values=("train", "test", "Valid", "train", "valid")):
    images = [encoded(tagged(number)) for number in range(5)]
    return {"image": images, "label": ["bee", None, "cat", "ant", "bee"], key: list(values)}


def as_items(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def numbers(source, count=None, **options):
    return sorted(set(joined(load(source, count, **options), "image")[:, 0, 0, 0].tolist()))


@pytest.mark.parametrize("key", ["split", "subset"])
@pytest.mark.parametrize("form", ["arrays", "list", "parquet"])
def test_a_split_column_is_followed_with_one_numbering_of_the_classes(form, key, tmp_path):
    pq.write_table(pa.table(table(key)), tmp_path / "a.parquet")
    source = {"arrays": table(key), "list": as_items(table(key))}.get(form, tmp_path / "a.parquet")
    assert numbers(source, 1, fields=[], sampling="balanced") == [0, 3]
    assert numbers(source) == [2, 4]
    names, fields = whole(source)
    assert names == ["ant", "bee", "cat"] and fields["label"].tolist() == [2, 1]
    assert numbers(source, split="test", label_type="none") == [1]
    assert numbers(source, split="all", label_type="none") == [0, 1, 2, 3, 4]
    loader = jaxaug.data.load(source, batch_size=1, size=8, training=False)
    assert loader.name(1).endswith(" 4")


def test_a_row_with_no_split_is_named():
    with pytest.raises(InputError, match="None in its column 'split', in data row 2"):
        load(table(values=["train", np.nan, "val", "train", "val"]))


@pytest.mark.parametrize("training", [3, 20])
def test_splits_that_cannot_be_listed_are_refused_until_all_are_wanted(training):
    splits = ["train"] * training + ["val"]
    items = [{"image": tagged(n), "split": split} for n, split in enumerate(splits)]
    with pytest.raises(InputError, match="set split to 'all'"):
        load(Own(items), 3, on_error="skip")
    assert numbers(Own(items), split="all") == list(range(training + 1))
    assert numbers(Own(items[:-1])) == list(range(training))


def test_images_that_are_paths_have_the_ids_of_their_files(tmp_path):
    touch_images(tmp_path, "x/a.png", "y/b.png")
    paths = [tmp_path / "x/a.png", tmp_path / "y/b.png"]

    def ids(source, **options):
        found = open_source(source, options).file_ids()
        return None if found is None else found.tolist()

    assert ids(paths) == ids(tmp_path) == ids({"path": ["x/a.png", "y/b.png"]}, root=str(tmp_path))
    assert ids({"image": paths, "split": ["val", "train"]}) == ids(tmp_path)[1:]
    assert ids(Own([IMAGE] * 2, samples=[(str(path), 0) for path in paths])) == ids(tmp_path)
    assert ids([IMAGE] * 2) is None
