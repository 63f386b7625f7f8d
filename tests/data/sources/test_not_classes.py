"""Lists and folders that are not, or not quite, classification data."""

import re

import pytest
from support import said, touch_images, whole

import jaxaug
from jaxaug import InputError
from jaxaug.cli.main import main


@pytest.fixture
def listed(tmp_path):
    touch_images(tmp_path, *(f"{name}.png" for name in "abcdefghijkl"))

    def write(text):
        (tmp_path / "set.csv").write_text(text)
        return tmp_path / "set.csv"

    return write


def column(title, *labels):
    rows = (f'{name}.png,"{label}"' for name, label in zip("abcdefghijkl", labels, strict=False))
    return "\n".join([f"image,{title}", *rows])


@pytest.mark.parametrize(
    "text",
    [
        "id,label\na,1\nb,0\n",
        "a,1\nb,0\n",
        "My birds\n\npath;label\na.png;1\nb.png;0\n",
        "My birds,\nMarch 2024,\n,\npath,label\na.png,1\nb.png,0\n",
        "path,label\na.png,1\npath,label\nb.png,0\n",
        "file,x1,y1,x2,y2,class\na.png,0,0,9,9,1\nb.png,0,0,9,9,0\n",
        'path,label\n"a.png" ,1\nb.png,"0\n',
    ],
)
def test_lists_with_one_meaning(listed, text, caplog):
    assert whole(listed(text))[1]["label"].tolist() == [1, 0] and not said(caplog)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,class,xmin\na.png,x,1\nb.png,x,1\na.png,x,5", "line 4: .*a.png.*row for each box"),
        ("a.png,1,2,3,4,duck", "look like boxes"),
        ("a.png 1 0 1\nb.png 0 0 1", "line 1: a.png has 3 columns after it"),
        ("a.png m/a.png\nb.png m/b.png", "line 1: 'm/a.png' .* a mask"),
        (column("label", 3, "0 5", 5), "line 3: '0 5' .* several labels"),
        (column("tags", "['x']", "['x', 'y']"), "several labels"),
        (column("score", 0.25, 1.75, 10.75), "line 2: '0.25' .* measurement"),
        (column("width", 640, 480), "under the title 'width'"),
        (column("part", "train", "val"), "name of a split"),
        ('a.png,x\nb.png,"y\nc.png,x\nd.png,y\n', "line 2: a quote is left open"),
        ('a.png,x\n"b.png,y\nc.png,x\nd.png",y\ne.png,x', "line 2: a quote is left open"),
        ('id,label,note\na,x,\nb,y,"5 cm\nc,x,\nd,y,\n', "line 3: a quote is left open"),
        ('file,label,note\na.png,x,"5 cm\nb.png,y,7"\nc.png,x,', "line 2: a quote is left open"),
        ('a.png,"x\n' + "b.png,y\n" * 30_000, "line 1: a quote is left open"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_no_list_of_classes_is_refused(listed, text, message):
    with pytest.raises(InputError, match=rf"set\.csv.*{message}"):
        whole(listed(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (column("labels", "ripe", "small", "ripe small"), "'ripe small' .* several labels"),
        (column("labels", "ripe|small", "old"), "several labels"),
        (column("tags", "a b", "b c", "a c", "a b c"), "several labels"),
        (column("label", "cat", "NaN"), "line 3: 'NaN' .* missing label"),
        (column("label", "cat", "Cat"), "'Cat' and 'cat' are two classes"),
        (column("what", *"mnopqrstuvwx"), "an id or a caption"),
        (column("index", 0, 1, 2), "a row's number"),
        (column("label", 1, 90210), "90211 classes, of which 2 are used"),
        ("a.png,x\na.png,y\nb.png,x", "line 2: .*a.png comes again with another label"),
    ],
    ids=lambda value: value[:30],
)
def test_doubtful_labels_are_warned_of_once(listed, text, message, caplog):
    whole(listed(text))
    [warning] = said(caplog)
    assert re.search(message, warning)


def test_the_options_say_otherwise(listed, caplog):
    path = listed(column("grade", 0.5, 1.5))
    assert whole(path, class_names=["1.5", "0.5"])[1]["label"].tolist() == [1, 0]
    assert not said(caplog)
    assert whole(path, label_column="Grade")[0] == ["0.5", "1.5"] and said(caplog)
    path = listed("file,class,xmin\na.png,x,1\na.png,x,5")
    assert len(whole(path, label_column="class")[1]["label"]) == 2


def test_paths_that_miss_the_root(listed, tmp_path, caplog):
    photos = touch_images(tmp_path / "photos", "x.png", "y.png", "y.jpg")
    assert len(whole(listed("/x.png,0"), root=photos)[1]["label"]) == 1 and not said(caplog)
    whole(listed(f"{tmp_path}/a.png,0"), root=photos)
    assert "has no effect on the full path" in said(caplog)[0]
    for text, root, message in [
        ("x.png,0", None, f"set root to {photos}"),
        ("id,label\nx,0", None, f"set root to {photos}"),
        ("C:\\Users\\me\\photos\\x.png,0", photos, "There is .*photos/x.png: write the paths"),
        ("X.JPG,0", photos, "There is .*photos/x.png: write the paths"),
        ("id,label\ny,0", photos, "'y' could be y.jpg or y.png"),
    ]:
        with pytest.raises(InputError, match=message):
            whole(listed(text), root=root)


def test_check_lists_every_bad_row_and_goes_on(listed):
    path = listed("a.png,0\nb.png\nc.png,7\nd.png,-1\nz.png,1\ne.png,1\n,1")
    report = jaxaug.data.check(path, num_classes=3)
    places = sorted(name.rpartition("/")[2] for name in report.broken)
    assert places == [*(f"set.csv, line {n}" for n in (2, 3, 4, 7)), "z.png"]
    assert report.class_counts == {"0": 1, "1": 1, "2": 0} and report.empty_classes == ["2"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["images/a.png"], "one class, 'images'"),
        (["flowers/rose/a.png", "flowers/iris/a.png"], "If its sub-folders are the classes"),
        (["train2017/a.png", "val2017/a.png"], "look like splits"),
        (["cat/a.png", "dog/a.png", "b.png"], "b.png and 0 more pictures are left out"),
        ([f"{n}/a.png" for n in range(12)], "'10' has the label 2. Set class_order"),
    ],
)
def test_doubtful_folders_are_warned_of_once(tmp_path, caplog, files, message):
    whole(touch_images(tmp_path, *files))
    [warning] = said(caplog)
    assert message in warning


def test_folders_of_other_tasks(tmp_path, caplog):
    (touch_images(tmp_path, "shots/a.png") / "val_annotations.txt").touch()
    whole(tmp_path)
    assert "val_annotations.txt" in said(caplog)[0]
    (tmp_path / "shots").rename(tmp_path / "JPEGImages")
    with pytest.raises(InputError, match="JPEGImages/ and masks/, which look like images and"):
        whole(touch_images(tmp_path, "masks/a.png"))
    assert len(whole(tmp_path, class_names=["masks", "JPEGImages"])[1]["label"]) == 2


def test_class_order(tmp_path, caplog):
    touch_images(tmp_path, *(f"{n}/a.png" for n in (1, 2, 10)))
    assert whole(tmp_path, class_order="number")[0] == ["1", "2", "10"]
    assert whole(tmp_path, class_order="text")[0] == ["1", "10", "2"] and not said(caplog)


def test_check_compares_two_splits(tmp_path, capsys):
    train = touch_images(tmp_path / "train", "cat/a.png", "dog/a.png")
    val = touch_images(tmp_path / "val", "cat/a.png")
    (train / "emu").mkdir()
    assert main(["check", str(train), "--val", str(val)]) == 0
    out = capsys.readouterr().out
    assert "1 classes are empty:\n  emu" in out and "no example in validation:\n  dog" in out
    assert main(["check", str(train), "--val", str(touch_images(val, "fox/a.png"))]) == 1
    assert "only in validation:\n  fox" in capsys.readouterr().out


def test_names_reach_the_terminal_as_text(tmp_path, capsys, caplog):
    root = touch_images(tmp_path / "set", "\x1b[2Jcat/a.png", "two\nlines/a.png")
    (root / "two\nlines/\x07\u202e.png").touch()
    assert main(["check", str(root)]) == 1
    assert main(["pack", str(root), str(tmp_path / "p")]) == 2
    assert main(["pack", str(root), str(tmp_path / "p"), "on_error=skip"]) == 0
    whole(root, on_error="skip")
    lines = [*"".join(capsys.readouterr()).split("\n"), *said(caplog)]
    assert all(map(str.isprintable, lines)) and any("\\x1b[2Jcat" in line for line in lines)
    assert sum("two\\nlines/\\x07\\u202e.png" in line for line in lines) == 4
