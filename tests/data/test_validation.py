"""Training and validation share no example, and share one numbering of the classes."""

import json

import numpy as np
import pytest
from support import noise, small_coco, touch_images, whole, write_records, write_tfds

import jaxaug
from jaxaug import InputError


def files(source, training, **options):
    loader = jaxaug.data.load(
        source, batch_size=16, size=8, training=training, with_index=True, **options
    )
    indices = next(iter(loader))["index"]
    return {loader.name(index).rpartition("/")[2] for index in indices[indices >= 0]}


def table(root, header, *rows, name="set.csv"):
    """Row n is about n.png."""
    touch_images(root, *(f"{n}.png" for n in range(len(rows))))
    (root / name).write_text("\n".join([header, *(f"{n}.png,{x}" for n, x in enumerate(rows))]))
    return root / name


def pipeline(folder, training=False, class_names=None, **data):
    config = {"data": {"size": 8, **data}, "train": {"batch_size": 8}}
    (folder / "config.yaml").write_text(json.dumps(config, default=str))
    return jaxaug.pipeline.load(folder / "config.yaml", training=training, class_names=class_names)


def labels(pipeline):
    batch = next(iter(pipeline.loader))
    return batch["label"][batch["valid"]].tolist()


@pytest.mark.parametrize(
    ("title", "train", "val"),
    [
        ("split", "train", "val"),
        ("Part", "Training", "VALIDATION"),
        ("is_valid", "False", "True"),  # as Imagenette's list has it
        ("is_train", "1", "0"),
    ],
)
def test_a_column_of_splits_is_followed(tmp_path, title, train, val):
    path = table(tmp_path, f"path,label,{title}", f"ant,{train}", f"bee,{val}", f"bee,{train}")
    assert (files(path, True), files(path, False)) == ({"0.png", "2.png"}, {"1.png"})
    assert files(path, False, split="train") == {"0.png", "2.png"}
    assert len(files(path, True, split="all")) == 3
    names, fields = whole(path)
    assert (names, fields["label"].tolist()) == (["ant", "bee"], [1])


def test_the_test_rows_may_lack_labels_and_are_given_only_by_name(tmp_path):
    path = table(tmp_path, "path,label,split", "ant,train", "bee,train", ",test")
    assert files(path, True) == {"0.png", "1.png"}
    with pytest.raises(InputError, match=r"no row with 'val'.*Set split.*test, train, all"):
        files(path, False)
    assert files(path, False, split="test", label_type="none") == {"2.png"}


def test_a_list_of_one_split_is_taken_whole(tmp_path):
    path = table(tmp_path, "path,label,split", "ant,test", "bee,test")
    assert len(files(path, False)) == 2
    with pytest.raises(InputError, match="no row with 'val'"):
        files(path, False, split="val")


def test_a_row_in_no_split_and_a_file_in_two_are_refused(tmp_path):
    with pytest.raises(InputError, match="'' in its column 'split', in data row 2"):
        files(table(tmp_path, "path,label,split", "a,train", "b,", "a,val"), True)
    with pytest.raises(InputError, match="'trian' in its column 'split', in data row 2"):
        files(table(tmp_path, "path,label,split", "a,train", "b,trian", "a,val"), True)
    path = table(tmp_path, "path,label,split", "a,train", "b,train\n./1.png,b,val")
    with pytest.raises(InputError, match=r"line 4: .*1\.png is in the splits 'train' and 'val'"):
        files(path, True)


def test_a_split_of_a_source_that_has_none_is_refused(folder, tmp_path):
    for source in (folder, table(tmp_path, "path,label", "a", "b"), {"image": noise(2, 8, 8, 3)}):
        with pytest.raises(InputError, match="split='val' cannot be followed"):
            files(source, False, split="val")


def test_a_glob_over_several_splits_is_refused(tmp_path):
    touch_images(tmp_path, "train/ant/a.png", "train/bee/b.png", "val/ant/c.png")
    with pytest.raises(InputError, match=r"several splits \(train, val\)"):
        files(tmp_path / "**/*.png", True)
    assert len(files(tmp_path / "**/*.png", True, label_type="class")) == 3


@pytest.mark.parametrize(
    ("train", "val"), [("train", "val"), ("seg_train", "seg_test"), ("Training", "Validation")]
)
@pytest.mark.parametrize("ending", ["", "/*/*.png"])
def test_a_folder_gets_the_classes_of_training_beside_it(tmp_path, train, val, ending):
    touch_images(tmp_path / train, "ant/a.png", "bee/a.png", "cat/a.png")
    source = f"{touch_images(tmp_path / val, 'ant/a.png', 'cat/a.png')}{ending}"
    names, fields = whole(source)
    assert (names, fields["label"].tolist()) == (["ant", "bee", "cat"], [0, 2])
    touch_images(tmp_path / val, "fox/a.png")
    with pytest.raises(InputError, match=rf"fox is not one .* those of .*{train}.*class_names"):
        whole(source)
    assert whole(source, class_names=["fox", "cat", "ant"])[1]["label"].tolist() == [2, 1, 0]


def test_a_list_gets_the_classes_of_training_beside_it(tmp_path):
    (tmp_path / "train.csv").write_text("path,label\nx.png,ant\ny.png,bee\nz.png,cat")
    path = table(tmp_path, "path,label", "cat", "ant", name="val.csv")
    assert whole(path)[1]["label"].tolist() == [2, 0]


def test_a_coco_file_gets_the_classes_of_training_beside_it(tmp_path):
    content = small_coco()
    (touch_images(tmp_path, "a.png", "sub/b.png") / "x_val2017.json").write_text(
        json.dumps(content)
    )
    content["categories"].append({"id": 5, "name": "goose"})
    (tmp_path / "x_train2017.json").write_text(json.dumps(content))
    assert whole(tmp_path / "x_val2017.json")[1]["box_labels"][0, :2].tolist() == [0, 2]


def test_vocs_splits_share_their_classes(tmp_path):
    corners = "<xmin>2</xmin><ymin>2</ymin><xmax>9</xmax><ymax>9</ymax>"
    (tmp_path / "Annotations").mkdir(), (tmp_path / "ImageSets/Main").mkdir(parents=True)
    for split, name in (("train", "ant"), ("val", "bee")):
        touch_images(tmp_path, f"JPEGImages/{name}.png")
        text = f"<object><name>{name}</name><bndbox>{corners}</bndbox></object>"
        (tmp_path / f"Annotations/{name}.xml").write_text(f"<annotation>{text}</annotation>")
        (tmp_path / f"ImageSets/Main/{split}.txt").write_text(name)
    names, fields = whole(tmp_path)
    assert (names, fields["box_labels"][0, 0]) == (["ant", "bee"], 1)


def test_a_configs_validation_has_trainings_classes(tmp_path):
    train = touch_images(tmp_path / "one", "ant/a.png", "bee/a.png", "cat/a.png")
    val = touch_images(tmp_path / "two", "ant/a.png", "cat/a.png")
    assert labels(pipeline(tmp_path, train=train, val=val)) == [0, 2]
    with pytest.raises(InputError, match=r"data\.train: There is no .* give class_names"):
        pipeline(tmp_path, train=tmp_path / "elsewhere", val=val)
    names = ["cat", "bee", "ant"]
    assert labels(pipeline(tmp_path, False, names, train=tmp_path / "gone", val=val)) == [2, 0]
    config = tmp_path / "config.yaml"
    stated = jaxaug.pipeline.load(config, ["data.class_names=[cat, ant]"], training=False)
    assert labels(stated) == [1, 0]


@pytest.mark.parametrize("training", [True, False])
def test_a_config_whose_splits_share_a_file_is_refused(tmp_path, training):
    train = touch_images(tmp_path / "one", "ant/a.png", "ant/held/b.png", "bee/a.png")
    linked = touch_images(tmp_path / "two", "ant/a.png")
    (linked / "ant/c.png").symlink_to(train / "ant/held/b.png")
    (tmp_path / "list.csv").write_text("two/../one/bee/a.png,bee")
    for val in (train, linked, tmp_path / "list.csv", train / "bee/*.png"):
        with pytest.raises(InputError, match="validation images are training images too"):
            pipeline(tmp_path, training, train=train, val=val)
        assert jaxaug.data.check(train, val=val).would_stop_a_run


def test_records_and_slices_that_overlap_are_refused(tmp_path):
    name = f"tfds:{write_tfds(tmp_path, 'toy', {'train': 10}, 2)}/train"
    assert labels(pipeline(tmp_path, train=f"{name}[:8]", val=f"{name}[8:]")) == [0, 1]
    with pytest.raises(InputError, match="1 of the 3 validation images"):
        pipeline(tmp_path, train=f"{name}[:8]", val=f"{name}[7:]")
    record = {"image/encoded": [b"x"], "image/class/label": [0]}
    write_records(tmp_path / "r-0", [record]), write_records(tmp_path / "r-1", [record] * 2)
    with pytest.raises(InputError, match="2 of the 2 validation images"):
        pipeline(tmp_path, train=tmp_path / "r-*", val=tmp_path / "r-1")


def test_validation_reads_its_own_files_and_not_those_under_trainings_root(tmp_path):
    root = touch_images(tmp_path / "photos", "x.png", "y.png")
    (tmp_path / "one.csv").write_text("x.png,a")
    data = {"train": tmp_path / "one.csv", "root": root}
    val = table(tmp_path / "two", "path,label", "a")
    assert pipeline(tmp_path, val=val, **data).loader.name(0) == str(val.parent / "0.png")
    touch_images(root, "0.png")
    with pytest.raises(InputError, match=r"could be .*two/0\.png, or .* Set data\.val_root"):
        pipeline(tmp_path, val=val, **data)
    assert pipeline(tmp_path, val=val, val_root=root, **data).loader.name(0) == str(root / "0.png")
    val.write_text("y.png,a")  # as where one folder has the images of both lists
    assert pipeline(tmp_path, val=val, **data).loader.name(0) == str(root / "y.png")


def test_validation_does_not_get_trainings_masks(tmp_path):
    for name in ("one", "two"):
        touch_images(tmp_path / name, "0.png")
        touch_images(tmp_path / f"{name}-masks", "0.png", pixels=np.eye(32, dtype=np.uint8))
    data = {"train": tmp_path / "one", "val": tmp_path / "two", "mask_root": tmp_path / "one-masks"}
    with pytest.raises(InputError, match=r"masks .* val_mask_root"):
        pipeline(tmp_path, **data)
    assert pipeline(tmp_path, val_mask_root=tmp_path / "two-masks", **data).loader.num_examples == 1
