"""YOLO, Pascal VOC, lists of boxes or of other labels, and folders of masks."""

import json
import shutil
from xml.sax.saxutils import escape

import numpy as np
import pytest
from PIL import Image
from support import boxes_of, load, noise, said, shared_data, touch_images, whole

import jaxaug
from jaxaug import InputError

pytestmark = pytest.mark.oldest


def coco_sample(name="instances.json"):
    """The class names and, for each image in order of name, its entry and its objects."""
    content = json.loads((shared_data("coco_sample") / name).read_text())
    names = {x["id"]: x["name"] for x in sorted(content["categories"], key=lambda x: x["id"])}
    objects = [x | {"name": names[x["category_id"]]} for x in content["annotations"]]
    images = sorted(content["images"], key=lambda image: image["file_name"])
    own = [[x for x in objects if x["image_id"] == i["id"] and not x["iscrowd"]] for i in images]
    return list(names.values()), list(zip(images, own, strict=True))


def as_yolo(root, names, images):
    shutil.copytree(shared_data("coco_sample") / "images", root / "images/val")
    (root / "labels/val").mkdir(parents=True)
    for image, objects in images:
        sides, lines = np.array([image["width"], image["height"]]), []
        for entry in objects:
            corner, extent = np.reshape(entry["bbox"], (2, 2)) / sides
            points = np.reshape(entry.get("keypoints", []), (-1, 3))
            points = (points + np.array([0.5, 0.5, 0])) / [*sides, 1]
            numbers = [names.index(entry["name"]), *(corner + extent / 2), *extent, *points.flat]
            lines.append(" ".join(f"{number:.8g}" for number in numbers))
        (root / "labels/val" / image["file_name"]).with_suffix(".txt").write_text("\n".join(lines))
    content = {"path": "/elsewhere", "val": "images/val", "names": dict(enumerate(names))}
    pose = {"kpt_shape": [17, 3]} if names == ["person"] else {}
    (root / "data.yaml").write_text(json.dumps(content | pose | {"download": "exit(1)"}))
    return root / "data.yaml", {}


def voc_text(file_name, size, objects):
    boxes = (
        f"<object><name>{escape(name)}</name><bndbox><xmin>{box[0]}</xmin><ymin>{box[1]}</ymin>"
        f"<xmax>{box[2]}</xmax><ymax>{box[3]}</ymax></bndbox></object>"
        for name, box in objects
    )
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>{file_name}</filename>{sides}{''.join(boxes)}</annotation>"


def as_voc(root, names, images):
    shutil.copytree(shared_data("coco_sample") / "images", root / "JPEGImages")
    (root / "Annotations").mkdir(), (root / "ImageSets/Main").mkdir(parents=True)
    for image, objects in images:
        pairs = ((x["name"], x["bbox"]) for x in objects)
        boxes = [(name, (x + 1, y + 1, x + w, y + h)) for name, (x, y, w, h) in pairs]
        text = voc_text(image["file_name"], (image["width"], image["height"]), boxes)
        (root / "Annotations" / image["file_name"]).with_suffix(".xml").write_text(text)
    (root / "ImageSets/Main/val.txt").write_text("\n".join(x["file_name"][:-4] for x, _ in images))
    return root, {"class_names": names}


def as_list(root, names, images):
    rows = ["Boxes", "", "File Name;Class;X;Y;W;H"]
    for image, objects in images:
        own = [[x["name"], *(str(n).replace(".", ",") for n in x["bbox"])] for x in objects]
        rows += [";".join([image["file_name"], *cells]) for cells in own or [[]]]
    (root / "boxes.csv").write_text("\n".join(rows))
    options = {"label_type": "boxes", "root": shared_data("coco_sample") / "images"}
    return root / "boxes.csv", options | {"class_names": names}


def by_name(source, **options):
    settings = {"batch_size": 16, "size": 256, "training": False, "with_index": True}
    loader = jaxaug.data.load(source, **settings, **options)
    [batch] = loader
    rows = sorted(range(15), key=lambda row: loader.name(batch["index"][row])[-16:])
    return loader.class_names, {name: batch[name][rows] for name in batch if name != "index"}


@pytest.mark.parametrize("write", [as_yolo, as_voc, as_list])
def test_the_coco_sample_in_another_format_gives_cocos_boxes(write, tmp_path):
    source, options = write(tmp_path, *coco_sample())
    names, fields = by_name(source, **options)
    cocos_names, cocos = by_name(shared_data("coco_sample") / "instances.json")
    assert names == cocos_names and fields.keys() == cocos.keys() and cocos["box_valid"].sum() > 50
    for name in cocos:
        np.testing.assert_allclose(fields[name], cocos[name], atol=1e-3, err_msg=name)


def test_yolos_keypoints_are_cocos(tmp_path):
    source, _ = as_yolo(tmp_path, *coco_sample("person_keypoints.json"))
    ours = by_name(source, keypoints=True)[1]
    cocos = by_name(shared_data("coco_sample") / "person_keypoints.json", keypoints=True)[1]
    seen = cocos["keypoint_visible"]
    assert np.array_equal(ours["keypoint_visible"], seen) and seen.any()
    np.testing.assert_allclose(ours["keypoints"][seen], cocos["keypoints"][seen], atol=1e-3)


@pytest.fixture
def yolo(tmp_path):
    """As Roboflow exports it."""
    touch_images(tmp_path, "train/images/a.png", "train/images/b.png", "valid/images/c.png")
    (tmp_path / "train/labels").mkdir()
    text = "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: [duck, 7]\n"
    (tmp_path / "data.yaml").write_text(text)

    def write(labels):
        (tmp_path / "train/labels/a.txt").write_text(labels)
        return tmp_path / "data.yaml"

    return write


def test_yolos_polygons_backgrounds_and_splits(yolo):
    source = yolo("\r\n1 0.5 0.5 0.25 0.5\r\n0.0 0 0 0.5 0 0.25 0.75\r\n")
    names, fields = whole(source, split="train")
    assert names == ["duck", "7"] and fields["box_labels"][0, :2].tolist() == [1, 0]
    assert boxes_of(fields) == [[[12, 8, 20, 24], [0, 0, 16, 24]], []]
    assert jaxaug.data.load(source, batch_size=1, size=8, training=True).num_examples == 2
    with pytest.raises(InputError, match=r"no image has a label file, such as .*labels/c\.txt"):
        load(source)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 0.5 0.5 0.1 0.1", "has label 2"),
        ("0 16 16 8 8", "in pixels"),
        ("0 0.5 0.5 0.1 0.1 0.9", "expected a class"),
        ("duck 0.5 0.5 0.1 0.1", "expected a class"),
        ("0 0.5 nan 0.1 0.1", "expected a class"),
    ],
)
def test_a_bad_line_of_yolos_is_named(yolo, line, message):
    with pytest.raises(InputError, match=rf"a\.txt, line 2.*{message}"):
        load(yolo(f"0 0.5 0.5 0.1 0.1\n{line}"), 1)


def test_boxes_that_belong_to_no_image_do_not_leave_one_as_background(yolo):
    source = yolo("0 0.5 0.5 0.25 0.5")
    (source.parent / "train/labels/classes.txt").write_text("duck\n7")
    assert len(whole(source, split="train")[1]["boxes"]) == 2
    (source.parent / "train/labels/b.png.txt").write_text("0 0.5 0.5 0.25 0.5")
    with pytest.raises(InputError, match=r"b\.png\.txt has the boxes of no image, and .*b\.png"):
        whole(source, split="train")
    (source.parent / "train/labels/b.txt").touch()
    assert boxes_of(whole(source, split="train")[1]) == [[[12, 8, 20, 24]], []]


def test_vocs_files_beside_their_images_as_labelling_tools_write_them(tmp_path, caplog):
    touch_images(tmp_path, "a.png", "b.PNG")
    (tmp_path / "a.xml").write_text(voc_text("C:\\old.jpg", (0, 0), [("swan", (5, 9, 20, 28))]))
    (tmp_path / "b.xml").write_text(voc_text("b.PNG", (32, 32), []), "utf-16")
    assert boxes_of(whole(tmp_path)[1]) == [[[4, 8, 20, 28]], []] and not said(caplog)
    assert boxes_of(whole(tmp_path / "*.xml", box_origin=0)[1])[0] == [[5, 9, 20, 28]]
    (tmp_path / "b.xml").write_text(voc_text("b.PNG", (32, 32), [("duck", (0, 3, 8, 8))]))
    names, fields = whole(tmp_path)
    assert names == ["duck", "swan"] and boxes_of(fields)[1] == [[0, 3, 8, 8]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY x "y">]><annotation>&x;</annotation>', "XML entity"),
        ('<!DOCTYPE a [<!ENTITY x SYSTEM "a.png">]><annotation>&x;</annotation>', "XML entity"),
        ("<annotation>", "not sound XML"),
        ("<annotations/>", "not Pascal VOC"),
        (voc_text("a.png", (32, 32), [("duck", (1, "", 3, 4))]), "object 1 has '' as bndbox/ymin"),
    ],
)
def test_bad_xml_is_named_and_no_entity_is_expanded(text, message, tmp_path):
    (touch_images(tmp_path, "a.png") / "a.xml").write_text(text)
    with pytest.raises(InputError, match=rf"a\.xml.*{message}"):
        load(tmp_path)


@pytest.fixture
def listed(tmp_path):
    def write(text):
        (touch_images(tmp_path, "a.png", "b c.png") / "list.csv").write_text(text)
        return tmp_path / "list.csv"

    return write


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a.png,4,8,20,28,duck\nb c.png,,,,,", {}),
        ("a.png 4 8 20 28 duck\nb c.png", {}),
        (
            "filename,width,height,class,xmin,ymin,xmax,ymax\na.png,32,32,duck,4,8,20,28\nb c.png",
            {},
        ),
        ("image,bbox_x,bbox_y,bbox_width,bbox_height\na.png,4,8,16,20\nb c.png,,,,", {}),
        ('image_id,bbox\na,"[4.0, 8.0, 16.0, 20.0]"\nb c,', {"box_format": "xywh"}),
        ("path,cx,cy,w,h\na.png,.375,.5625,.5,.625\nb c.png,,,,", {"box_units": "fractions"}),
    ],
)
def test_a_row_for_each_box(listed, text, options):
    fields = whole(listed(text), label_type="boxes", **options)[1]
    assert boxes_of(fields) == [[[4, 8, 20, 28]], []]


@pytest.mark.parametrize(
    ("text", "options", "names", "expected"),
    [
        ("path,age\na.png,0.25\nb c.png,10.75", {"label_type": "float"}, ["age"], [0.25, 10.75]),
        ("path;age\na.png;0,25\nb c.png;-3", {"label_type": "float"}, ["age"], [0.25, -3]),
        ("a.png 1 2.5\nb c.png 3 4", {"label_type": "float"}, ["0", "1"], [[1, 2.5], [3, 4]]),
        (
            "file,tags\na.png,sea sky\nb c.png,",
            {"label_type": "multi"},
            ["sea", "sky"],
            [[1, 1], [0, 0]],
        ),
        ("a.png,x y,z\nb c.png,z", {"label_type": "multi"}, ["x y", "z"], [[1, 1], [0, 1]]),
        (
            "file,labels\na.png,\"['x', 'z']\"\nb c.png,[]",
            {"label_type": "multi"},
            ["x", "z"],
            [[1, 1], [0, 0]],
        ),
        ("a.png 0 2\nb c.png 1", {"label_type": "multi"}, ["0", "1", "2"], [[1, 0, 1], [0, 1, 0]]),
        (
            "path,X,Y\na.png,TRUE,0\nb c.png,1,1",
            {"label_type": "multi", "label_column": ["y", "x"]},
            ["Y", "X"],
            [[0, 1], [1, 1]],
        ),
        ('path,caption\na.png,"a, b"\nb c.png,=1', {"label_type": "text"}, None, ["a, b", "=1"]),
    ],
)
def test_a_list_of_other_labels(listed, text, options, names, expected):
    found, fields = whole(listed(text), **options)
    assert (found, fields["label"].tolist()) == (names, expected)


def test_a_lists_other_columns_pass_through(listed):
    source = listed("path,label,age,id,n\na.png,x,1.5,007,3\nb c.png,y,,8,4")
    fields = whole(source, fields=["age", "id", "n"])[1]
    assert fields["id"].tolist() == ["007", "8"] and fields["n"].tolist() == [3, 4]
    np.testing.assert_array_equal(fields["age"], [1.5, np.nan])
    for text in ("a.png\nb c.png", "path\na.png\nb c.png", "a.png 1\nb c.png 2"):
        assert whole(listed(text), label_type="none")[1]["valid"].tolist() == [True, True]


@pytest.mark.parametrize(
    ("text", "label_type", "message"),
    [
        ("path,y\na.png,0.25\nb c.png,1.75", None, "line 2.*label_type='float'"),
        ("path,y\na.png,0.25\nb c.png,n/a", "float", "line 3: y is 'n/a'"),
        ('path,y\na.png,"1,250"\nb c.png,3', "float", "line 2.*thousands"),
        ("path,x1,y1,x2,y2\na.png,1,2,,4", "boxes", "line 2.*lacks one"),
        ("path,x1,y1,x2,y2\na.png,.1,.2,.3,.4", "boxes", "box_units to 'fractions'"),
        ("path,bbox\na.png,1 2 3 4", "boxes", "set box_format"),
        ("path,p,q,r,s\na.png,1,2,3,4", "boxes", "Set box_columns"),
    ],
)
def test_a_list_that_is_not_of_its_label_type_is_named(listed, text, label_type, message):
    with pytest.raises(InputError, match=message):
        load(listed(text), label_type=label_type)


MASK = noise(32, 32) % 5


@pytest.fixture
def masked(tmp_path):
    touch_images(tmp_path, "images/a.jpg", "images/sub/b.png")
    touch_images(tmp_path, "masks/sub/b.bmp", pixels=np.dstack([MASK] * 3))
    palette = Image.fromarray(MASK).convert("P")
    palette.putpalette(noise(768).tobytes())
    palette.save(tmp_path / "masks/a.png")
    return tmp_path / "images", tmp_path / "masks"


def test_masks_keep_their_indices_and_follow_the_crop(masked):
    images, masks = masked
    fields = whole(images, mask_root=masks)[1]
    assert fields.keys() == {"image", "mask", "valid"} and np.array_equal(
        fields["mask"], [MASK] * 2
    )
    (listing := images.parent / "list.txt").write_text("images/a.jpg 0\nimages/sub/b.png 1")
    halved = Image.fromarray(MASK).resize((16, 16), Image.Resampling.NEAREST)
    assert np.array_equal(whole(listing, 16, mask_root=masks)[1]["mask"], [halved] * 2)


@pytest.mark.parametrize(
    ("name", "pixels", "message"),
    [
        ("a_mask.png", MASK, r"a\.jpg has no mask .*masks/a\.\*\. Set mask_suffix to '_mask'"),
        ("a.png", MASK[:16], r"a\.jpg: it is 32x32, but its mask .*masks/a\.png is 32x16"),
        ("a.png", noise(32, 32, 3), "has colours"),
        ("a.png", np.uint16(MASK) * 100, "values from 0 to 400"),
    ],
)
def test_a_mask_that_is_missing_or_wrong_is_named(masked, name, pixels, message):
    images, masks = masked
    (masks / "a.png").unlink()
    touch_images(masks, name, pixels=pixels)
    with pytest.raises(InputError, match=message):
        load(images, mask_root=masks)
    assert list(jaxaug.data.check(images, mask_root=masks).broken) == [str(images / "a.jpg")]
    assert load(images, mask_root=masks, on_error="skip")[0]["valid"][:2].tolist() == [False, True]
