"""Items in the shapes that torchvision's and Hugging Face's own data sets give."""

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile
from PIL import Image
from support import boxes_of, encoded, load, tagged, touch_images, whole

import jaxaug
from jaxaug import InputError

IMAGE = tagged(0, (32, 32))
BOX, XYWH = [4, 8, 20, 28], [4.0, 8.0, 16.0, 20.0]
MASK = np.pad(np.ones((20, 16), np.uint8), ((8, 4), (4, 12)))


class Own:
    """Its items can only be read one by one."""

    def __init__(self, items, **attributes):
        self._items = items
        vars(self).update(attributes)

    def __len__(self):
        return len(self._items)

    def __getitem__(self, index):
        return self._items[index]


def named_boxes(source, **options):
    names, fields = whole(source, **options)
    labels = zip(fields["box_labels"], fields["box_valid"], strict=True)
    return [[names[x] for x in own[valid]] for own, valid in labels], boxes_of(fields)


def test_labels_beside_boxes_are_those_of_the_boxes():
    items = [{"image": IMAGE, "boxes": [BOX] * len(x), "labels": x} for x in ([2], [0, 1])]
    assert named_boxes(Own(items), num_classes=3) == ([["2"], ["0", "1"]], [[BOX], [BOX, BOX]])


def test_coco_detections_objects_are_boxes_with_its_categories():
    duck, crowd = ({"bbox": XYWH, "category_id": 90, "iscrowd": x, "area": 9} for x in (0, 1))
    coco = Own([], cats={90: {"name": "duck"}, 3: {"name": "coot"}})
    source = Own([(IMAGE, []), (IMAGE, [duck, crowd])], coco=coco)
    assert named_boxes(source) == ([[], ["duck"]], [[], [BOX]])
    assert jaxaug.data.Items(source).class_names == ["coot", "duck"]
    assert jaxaug.data.Items(source).category_ids == [3, 90]


def test_voc_detections_annotation_gives_boxes_counted_from_0():
    corners = {"xmin": "5", "ymin": "9", "xmax": "20", "ymax": "28"}
    objects = ([{"name": "duck", "bndbox": corners}], [])
    source = Own([(IMAGE, {"annotation": {"filename": "a.jpg", "object": x}}) for x in objects])
    assert named_boxes(source, class_names=["coot", "duck"]) == ([["duck"], []], [[BOX], []])


@pytest.mark.parametrize("stored", [False, True])
def test_hugging_faces_objects_need_their_format_and_keep_their_names(tmp_path, stored):
    objects = {"bbox": [[datasets.Value("float32")]]}
    objects["category"] = [datasets.ClassLabel(names=["swan", "duck"])]
    rows = {"image": [{"bytes": encoded(IMAGE), "path": None}] * 2}
    rows["objects"] = [{"bbox": [XYWH], "category": [1]}, {"bbox": [], "category": []}]
    features = datasets.Features({"image": datasets.Image(), "objects": objects})
    source = datasets.Dataset.from_dict(rows, features)
    if stored:
        source.to_parquet(source := tmp_path / "a.parquet")
    with pytest.raises(InputError, match=r"has boxes in 'objects'\. Set box_format"):
        load(source)
    assert named_boxes(source, box_format="xywh") == ([["duck"], []], [[BOX], []])
    assert whole(source, fields=[])[1].keys() == {"image", "valid"}


def test_each_part_of_a_longer_item_is_known_by_what_it_is():
    for item in [(IMAGE, 1, "a.png"), (IMAGE, "a.png", 1), (IMAGE, 1, "a.png", MASK)]:
        fields = whole(Own([item]))[1]
        assert (fields["label"].tolist(), fields["name"].tolist()) == ([1], ["a.png"])
    fields = whole(Own([(IMAGE, (1, Image.fromarray(MASK)))]))[1]
    assert fields["label"].tolist() == [1] and np.array_equal(fields["mask"], [MASK])
    with pytest.raises(InputError, match=r"3 parts, two of them a label\. Give a dict"):
        load(Own([(IMAGE, 1, 7)]))


@pytest.mark.parametrize(
    ("attributes", "names"),
    [
        ({"classes": ["coot", "duck"], "class_to_idx": {"duck": 0, "coot": 1}}, ["duck", "coot"]),
        ({"class_to_idx": {"coot": 1, "duck": 0}}, ["duck", "coot"]),
        ({"classes": ["A", "B"], "class_to_idx": {"a": 0, "ay": 0, "b": 1}}, ["A", "B"]),
    ],
)
def test_class_to_idx_names_the_labels(attributes, names):
    assert jaxaug.data.Items(Own([(IMAGE, 0), (IMAGE, 1)], **attributes)).class_names == names


def test_targets_that_the_items_contradict_are_not_used():
    fine = [*range(10)] * 2
    source = Own([(IMAGE, int(label == 0)) for label in fine], targets=fine)
    [batch] = load(source, 1, batch_size=512, sampling="balanced")
    assert batch["label"].mean() == pytest.approx(0.5, abs=0.09)


def test_rows_of_0_and_1_are_several_labels_even_as_floats():
    rows = [[1.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
    assert jaxaug.data.Items([(IMAGE, row) for row in rows]).label_type == "multi"
    with pytest.raises(InputError, match="set label_type"):
        load([(IMAGE, row) for row in [*rows * 8, [2.5, 0.0, 0.0]]])


@pytest.mark.parametrize("mark", [",", " ", "|"])
def test_a_cell_of_marks_has_one_for_each_class(tmp_path, mark):
    touch_images(tmp_path, "a.png", "b.png")
    (path := tmp_path / "a.txt").write_text(
        f"a.png\t{mark.join('1001')}\nb.png\t{mark.join('0100')}"
    )
    assert whole(path, label_type="multi")[1]["label"].tolist() == [[1, 0, 0, 1], [0, 1, 0, 0]]
    with pytest.raises(InputError, match="line 1 has 4 marks of 0 or 1, for 3 classes"):
        load(path, label_type="multi", class_names=["x", "y", "z"])


def test_a_missing_pixel_is_not_spread(tmp_path):
    pixels = np.full((48, 48, 5), 0.5, np.float32)
    pixels[10, 10] = np.nan
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="minisblack", planarconfig="contig")
    for source in (tmp_path, [pixels]):
        with pytest.raises(InputError, match="NaN or infinite"):
            load(source, keep_pixels=True, label_type="none")


def test_parquets_partitions_are_columns(tmp_path):
    rows = {"image": [encoded(tagged(n)) for n in range(4)], "label": ["a b", "c"] * 2}
    rows["split"] = ["train", "train", "val", "val"]
    root = tmp_path / "version=2"
    pq.write_to_dataset(pa.table(rows), root, partition_cols=["split", "label"])
    names, fields = whole(root / "*/*/*.parquet", crop="stretch")
    assert names == ["a b", "c"] and fields["label"].tolist() == [0, 1]
    assert fields["image"][:, 0, 0, 0].tolist() == [2, 3] and "version" not in fields


def test_paths_in_parquet_start_from_its_folder(tmp_path):
    touch_images(tmp_path, "pond.png")
    pq.write_table(pa.table({"file_name": ["pond.png"], "label": [0]}), tmp_path / "a.parquet")
    assert whole(tmp_path / "a.parquet")[1]["label"].tolist() == [0]
    with pytest.raises(InputError, match="Set root to its folder"):
        load({"file_name": ["pond.png"]})


def test_a_test_split_without_labels_says_how_to_read_it():
    with pytest.raises(InputError, match=r"label -1.* set label_type to 'none'"):
        load([(IMAGE, -1)], num_classes=2)
    assert load([(IMAGE, -1)], label_type="none")
