"""YOLO and VOC sets as labelling tools export them."""

import numpy as np
import pytest
from support import boxes_of, load, touch_images, whole

import jaxaug
from jaxaug import InputError

BOX, LINE = [4, 8, 20, 28], "0 0.375 0.5625 0.5 0.625"


def write(path, text, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


def boxes(source, **options):
    return boxes_of(whole(source, **options)[1])


def yolo(root, lines=LINE, val="valid/images"):
    touch_images(root, "valid/images/a.png")
    write(root / "valid/labels/a.txt", lines)
    return write(root / "data.yaml", f"names: [duck]\nval: {val}\n")


@pytest.mark.parametrize("start", ["", "../", "ponds-3/", "/content/sets/ponds-3/", "C:\\ponds\\"])
def test_yolos_paths_may_start_on_another_machine(tmp_path, start):
    assert boxes(yolo(tmp_path / "ponds-3", val=f"{start}valid/images")) == [[BOX]]
    write(tmp_path / "listed/val.txt", f"{start}valid/images/a.png\n")
    assert boxes(yolo(tmp_path / "listed", val="val.txt")) == [[BOX]]


def test_darknets_list_starts_its_paths_with_data(tmp_path):
    write(tmp_path / "val.txt", "data/valid/images/a.png\n")
    assert boxes(yolo(tmp_path, val="val.txt")) == [[BOX]]
    write(tmp_path / "val.txt", "data/valid/images/b.png\n")
    with pytest.raises(InputError, match=r"val\.txt: there is no .*b\.png"):
        load(tmp_path / "data.yaml")


def test_a_missing_split_is_not_taken_from_a_folder_of_all_images(tmp_path):
    touch_images(tmp_path, "images/a.png")
    with pytest.raises(InputError, match=r"there is no .*test/images"):
        load(yolo(tmp_path, val="test/images"))


@pytest.mark.parametrize(
    ("points", "options"),
    [("0.3 0.4 2 0.45 0.7 2", {}), ("0.3 0.4 1", {}), ("0.3 0.4 0.4 0.7", {"keypoints": True})],
)
def test_keypoints_without_kpt_shape_are_no_polygon(tmp_path, points, options):
    with pytest.raises(InputError, match="kpt_shape"):
        load(yolo(tmp_path, f"{LINE} {points}"), **options)


def test_a_line_that_is_written_twice_is_one_box(tmp_path):
    path = yolo(tmp_path, f"{LINE}\n{LINE} \n")
    assert boxes(path) == [[BOX]]
    [lines] = jaxaug.data.check(path, split="val").harmless.values()
    assert lines == [f"{tmp_path}/valid/labels/a.txt, line 2"]


def xml(name="duck", head=""):
    box = "<bndbox><xmin>5</xmin><ymin>9</ymin><xmax>20</xmax><ymax>28</ymax></bndbox>"
    return f"{head}<annotation><object><name>{name}</name>{box}</object></annotation>"


def voc(root, stems, **lists):
    for stem in stems:
        touch_images(root, f"JPEGImages/{stem}.jpg")
        write(root / f"Annotations/{stem}.xml", xml())
    for name, text in lists.items():
        write(root / f"ImageSets/{name.replace('_', '/', 1)}.txt", text)
    return root


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("鸭子", "gb2312"),
        ("鴨", "shift_jis"),
        ("é", "cp1252"),
        ("é", "utf-16"),
    ],
)
def test_xml_is_read_in_the_encoding_that_it_declares(tmp_path, name, encoding):
    touch_images(tmp_path, "a.jpg")
    write(tmp_path / "a.xml", xml(name, f'<?xml version="1.0" encoding="{encoding}"?>'), encoding)
    assert whole(tmp_path)[0] == [name]


def test_an_undeclared_encoding_is_named_as_the_cause(tmp_path):
    touch_images(tmp_path, "a.jpg")
    write(tmp_path / "a.xml", xml("鸭子"), "gbk")
    with pytest.raises(InputError, match=r"a\.xml .* Save it as UTF-8, or declare its encoding"):
        load(tmp_path)


def test_an_entity_never_reads_another_file(tmp_path):
    touch_images(tmp_path, "a.jpg")
    head = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{write(tmp_path / "other", "secret").as_uri()}">]>'
    write(tmp_path / "a.xml", xml("&e;", head))
    with pytest.raises(InputError, match="has an XML entity"):
        load(tmp_path)


@pytest.mark.parametrize("line", ["b 2", "b 2.jpg 1", "b 2  -1", "JPEGImages/b 2.jpg"])
def test_a_splits_list_may_have_flags_and_file_names(tmp_path, line):
    source = jaxaug.data.Voc(voc(tmp_path, ["a", "b 2"], Main_duck_val=line), split="duck_val")
    assert len(source) == 1 and source.name(0).endswith("b 2.jpg")


def test_masks_take_the_segmentation_split(tmp_path):
    voc(tmp_path, "abc", Main_val="a\nb", Segmentation_val="b\nc")
    touch_images(tmp_path, "masks/b.png", "masks/c.png", pixels=np.ones((32, 32), np.uint8))
    source = jaxaug.data.Voc(tmp_path, split="val", mask_root=tmp_path / "masks")
    assert [source.name(i)[-5:] for i in range(len(source))] == ["b.jpg", "c.jpg"]


def test_an_image_without_xml_is_not_dropped_in_silence(tmp_path):
    touch_images(voc(tmp_path, "a"), "JPEGImages/empty.jpg")
    with pytest.raises(InputError, match=r"empty\.jpg has no XML file"):
        load(tmp_path)
    assert boxes(tmp_path, on_error="skip") == [[BOX]]
    write(tmp_path / "Annotations/empty.xml", "<annotation/>")
    assert boxes(tmp_path) == [[BOX], []]


def test_a_split_is_refused_where_there_are_none(tmp_path):
    with pytest.raises(InputError, match=r"split='test' cannot be followed: .* has no splits"):
        load(voc(tmp_path, "ab"), split="test")


@pytest.mark.parametrize(("name", "message"), [("cat.", "look like one"), ('"a\nb"', "line break")])
def test_a_slip_in_a_boxs_class_makes_no_new_class(tmp_path, name, message):
    touch_images(tmp_path, "a.png")
    rows = f"file,xmin,ymin,xmax,ymax,label\na.png,1,1,9,9,cat\na.png,2,2,8,8,{name}\n"
    with pytest.raises(InputError, match=message):
        load(write(tmp_path / "a.csv", rows), label_type="boxes")


def test_a_mark_for_a_missing_number_keeps_a_column_numbers(tmp_path):
    touch_images(tmp_path, "a.png", "b.png")
    path = write(tmp_path / "a.csv", "file,label,age\na.png,cat,n/a\nb.png,cat,2\n")
    np.testing.assert_equal(whole(path, fields=["age"])[1]["age"], [np.nan, 2])
