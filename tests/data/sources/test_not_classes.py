"""Lists and folders that are not, or not quite, classification data."""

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
        (column("what", *"mnopqrstuvwx"), "an id"),
        (column("label", *(f"a photo of {n} ducks" for n in range(12))), "a caption"),
        (column("caption", "ducks", "geese"), "a caption"),
        (column("index", 2, 0, 1), "a row's number"),
        (column("id", 7, 7, 9), "under the title 'id'"),
        (column("label", 1, 90210), "90211 classes, of which 2 are used"),
        (column("grade", 0.5, 1.5), "a measurement"),
        ("a.png,x\n./a.png,y\nb.png,x", "line 2: .*a.png comes again with another label"),
    ],
    ids=lambda value: value[:30],
)
def test_doubtful_labels_are_refused_unless_they_are_called_classes(listed, text, message):
    with pytest.raises(InputError, match=message):
        whole(listed(text))
    rows = text.count(".png")
    assert len(whole(listed(text), label_type="class")[1]["label"]) == rows


@pytest.mark.parametrize("odd", ["#N/A", "NaN", "<NA>", "null", "?", "#VALUE!", "Cat", "c a  t"])
def test_a_missing_or_misspelt_label_is_no_class(listed, odd):
    path = listed(column("label", "cat", "c a t", "dog", odd))
    with pytest.raises(InputError, match=r"set\.csv, line \d: .*give class_names"):
        whole(path, label_type="class")
    names = ["cat", "c a t", "dog", odd]
    assert whole(path, class_names=names)[1]["label"].tolist() == [0, 1, 2, 3]


def test_letters_and_signs_are_classes_of_their_own(listed):
    assert whole(listed(column("label", *"aAbBcCdD?-aa")))[0] == [*"-?ABCDabcd"]


@pytest.mark.parametrize(
    "text",
    [
        "index,filename,species\n4,a.png,dog\n0,b.png,cat",
        "filename,index,species\na.png,40,dog\nb.png,7,cat",
        ",filename,species\n4,a.png,dog\n0,b.png,cat",
    ],
)
def test_the_number_that_pandas_gives_a_row_is_not_its_label(listed, text):
    names, fields = whole(listed(text))
    assert (names, fields["label"].tolist()) == (["cat", "dog"], [1, 0])


@pytest.mark.parametrize("order", [1, -1])
def test_a_class_in_a_text_list_may_have_spaces(listed, order):
    lines = ["a.png cat", "b.png golden retriever"][::order]
    names, fields = whole(listed("\n".join(lines)))
    assert (names, fields["label"].tolist()) == (["cat", "golden retriever"], [0, 1][::order])
    with pytest.raises(InputError, match="line 2: expected 2 cells"):
        whole(listed("a.png 1\nb.png 0 2"))


def test_a_row_for_each_of_a_files_labels(listed):
    path = listed("path,label\na.png,cat\nb.png,cat\na.png,dog\nb.png,cat")
    assert whole(path, label_type="multi")[1]["label"].tolist() == [[1, 1], [1, 0], [1, 0]]


def test_the_options_say_otherwise(listed):
    path = listed(column("grade", 0.5, 1.5))
    assert whole(path, class_names=["1.5", "0.5"])[1]["label"].tolist() == [1, 0]
    path = listed(column("index", 2, 0, 1))
    assert whole(path, label_column="index")[1]["label"].tolist() == [2, 0, 1]
    path = listed("file,class,xmin\na.png,x,1\na.png,x,5")
    assert len(whole(path, label_column="class")[1]["label"]) == 2


def test_paths_that_miss_the_root(listed, tmp_path, caplog):
    photos = touch_images(tmp_path / "photos", "x.png", "y.png", "y.jpg")
    assert len(whole(listed("/x.png,0"), root=photos)[1]["label"]) == 1 and not said(caplog)
    assert len(whole(listed(f"{tmp_path}/a.png,0"), root=photos)[1]["label"]) == 1
    for text, root, message in [
        (f"{tmp_path}/b.png,0", touch_images(photos, "b.png"), "not under root, which has"),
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
        (
            ["flowers/rose/a.png", "flowers/iris/a.png"],
            "sub-folders as the classes, give .*flowers",
        ),
        (["train2017/a.png", "val2017/a.png"], "holds splits"),
        (["cat/a.png", "dog/a.png", "test/cat/a.png"], "test/ holds the classes again"),
        (["cat/a.png", "dog/a.png", "val/a.png"], "val/ is a split"),
        (["cat/train/a.png", "cat/val/a.png", "dog/a.png"], "cat/ holds splits"),
        ([f"{a}/{b}/a.png" for a in ("june", "july") for b in "xy"], "the same sub-folders"),
    ],
)
def test_doubtful_folders_are_refused_unless_they_are_called_classes(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        whole(touch_images(tmp_path, *files))
    assert whole(tmp_path, label_type="class")[0] == sorted({x.split("/")[0] for x in files})


@pytest.mark.parametrize(
    "files",
    [
        ["bus/a.png", "train/a.png"],
        ["invalid/a.png", "valid/a.png"],
        ["n01/images/a.png", "n02/images/a.png"],  # Tiny ImageNet
    ],
)
def test_ordinary_folders_that_resemble_those(tmp_path, files):
    assert whole(touch_images(tmp_path, *files))[1]["label"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "message"), [("b.png", "in no class folder"), ("dog/b.heif", "does not read")]
)
def test_no_picture_is_left_out_unless_it_may_be_skipped(tmp_path, caplog, name, message):
    touch_images(tmp_path, "cat/a.png", "dog/a.png")
    (tmp_path / "dog/a.CR2").touch()  # the raw file of a photo that is there
    (tmp_path / name).touch()
    with pytest.raises(InputError, match=f"{name} is .*{message}.*on_error"):
        whole(tmp_path)
    assert len(whole(tmp_path, on_error="skip")[1]["label"]) == 2 and name in said(caplog)[0]
    for source, options in [(tmp_path, {"label_type": "none"}), (tmp_path / "*/*", {})]:
        broken = jaxaug.data.check(source, **options).broken
        assert list(broken) == [str(tmp_path / name)] * bool(options or "/" in name)


def test_folders_of_other_tasks(tmp_path):
    (touch_images(tmp_path, "shots/a.png") / "val_annotations.txt").touch()
    with pytest.raises(InputError, match=r"val_annotations\.txt"):
        whole(tmp_path)
    (tmp_path / "shots").rename(tmp_path / "JPEGImages")
    with pytest.raises(InputError, match="JPEGImages/ and masks/, which look like images and"):
        whole(touch_images(tmp_path, "masks/a.png"))
    assert len(whole(tmp_path, class_names=["masks", "JPEGImages"])[1]["label"]) == 2


def test_class_order(tmp_path, caplog):
    touch_images(tmp_path, *(f"{n}/a.png" for n in (1, 2, 10)))
    names, fields = whole(tmp_path)
    assert (names, fields["label"].tolist()) == (["1", "2", "10"], [0, 2, 1])
    assert whole(tmp_path, class_order="text")[0] == ["1", "10", "2"] and not said(caplog)
    touch_images(tmp_path, "c10/a.png", "c9/a.png")
    assert whole(tmp_path)[0] == ["1", "10", "2", "c10", "c9"]
    assert whole(tmp_path, class_order="number")[0] == ["1", "2", "10", "c9", "c10"]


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
