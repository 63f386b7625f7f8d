"""`check` accounts for every file, row and member: used, harmless and why, or broken."""

import json

from shard_files import as_records
from support import small_coco, tagged, touch_images

import jaxaug


def test_every_file_of_a_folder_is_counted_once(tmp_path):
    touch_images(tmp_path, "cat/a.png", "cat/deep/b.png", "dog/c.png", "dog/.hidden.png")
    for name in ("README", "cat/notes.txt", "dog/Thumbs.db", ".DS_Store", "dog/cut.jpg"):
        (tmp_path / name).write_text("text")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    for options in ({}, {"label_type": "none"}):
        report = jaxaug.data.check(tmp_path, **options)
        counts = {reason: len(names) for reason, names in report.harmless.items()}
        assert counts == {"are hidden, or the system's own": 3, "are no images, or in no class": 2}
        assert len(report.sizes) + len(report.broken) + sum(counts.values()) == len(files)
    assert f"Left out: 2 are no images, or in no class:\n  {tmp_path}/README" in str(report)


def test_every_line_and_column_of_a_list_is_counted(tmp_path):
    touch_images(tmp_path, "a.png", "b.png")
    lines = ["path,label,split,note", "a.png,cat,train,", "", "b.png,cat,val,", "c.png,cat,train,"]
    (path := tmp_path / "a.csv").write_text("\n".join(lines))
    report = jaxaug.data.check(path)
    assert (len(report.sizes), [*report.broken]) == (1, [f"{tmp_path}/c.png"])
    assert report.harmless == {
        "are titles, comments or empty": [f"{path}, line 1", f"{path}, line 3"],
        "are in other splits": [f"{path}, line 4"],
        "are columns or fields that are not asked for": [f"{path}, 'note'"],
    }


def test_rows_fields_shards_and_crowds_that_are_left_out_are_listed(tmp_path):
    table = {"image": [tagged(0)] * 2, "split": ["train", "val"], "age": [1, 2]}
    assert [*jaxaug.data.check(table, fields=[]).harmless.values()] == [
        ["the arrays, row 1"],
        ["the arrays, 'age'"],
    ]
    for name in ("s-train", "s-val"):
        as_records(tmp_path / name, [0])
    (tmp_path / "s-info.json").write_text("{}")
    left_out = jaxaug.data.check(tmp_path / "s-*").harmless.values()
    assert [*left_out] == [[f"{tmp_path}/s-val"], [f"{tmp_path}/s-info.json"]]
    (content := small_coco())["annotations"][1]["iscrowd"] = 1
    (path := touch_images(tmp_path, "a.png", "sub/b.png") / "c.json").write_text(
        json.dumps(content)
    )
    assert jaxaug.data.check(path).harmless == {"are crowds": [f"{path}, annotation 1"]}
