import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import encoded, noise, tagged, write_folder, write_records

from jaxaug import InputError
from jaxaug.data import inventory
from jaxaug.data.example import Gone
from jaxaug.data.options import ReadOptions
from jaxaug.data.sources.kinds import open_source

OPTIONS = {}


def taken(source, options=OPTIONS):
    return inventory.take(open_source(source, options), ReadOptions())


def matched(source, before, broken=(), options=OPTIONS):
    return inventory.match(open_source(source, options), ReadOptions(), before, set(broken))


def listed(folder):
    rows = [f"{path},{path.parent.name}\n" for path in sorted(folder.glob("*/*"))]
    (folder.parent / "list.csv").write_text("".join(rows))
    return folder.parent / "list.csv"


def test_files_keep_their_numbers_when_one_is_deleted_and_one_saved_in_another_format(folder):
    before = taken(folder)
    (folder / "class0/003.png").unlink()
    (folder / "class1/020.png").unlink()
    (folder / "class1/020.jpg").write_bytes(encoded(tagged(20), "JPEG"))
    source, gone, replaced, _ = matched(folder, before)
    assert gone == [str(folder / "class0/003.png")] and set(replaced) == {source.name(20)}
    assert len(source) == 37 and source.read(4).image == encoded(tagged(4))
    assert source.name(20).endswith("020.jpg") and source.name(3) == gone[0]
    with pytest.raises(Gone):
        source.read(3)


def test_a_listed_file_is_gone_only_if_it_was_broken(folder):
    before, path = taken(listing := listed(folder)), folder / "class0/003.png"
    path.unlink()
    assert matched(listing, before).gone == []
    assert matched(listing, before, [str(path)]).gone == [str(path)]


def test_data_that_has_moved_is_the_same_even_by_absolute_paths(folder, tmp_path):
    before = taken(listed(folder))
    moved = shutil.move(folder, tmp_path / "moved")
    assert matched(listed(moved), before)[1:3] == matched(moved, before)[1:3] == ([], [])


def test_other_data_is_refused_with_the_difference(folder, tmp_path):
    before, listing = taken(folder), listed(folder)
    in_list = taken(listing)
    listing.write_text(listing.read_text().replace("003.png,class0", "003.png,class1"))
    with pytest.raises(InputError, match=r"003\.png has another label"):
        matched(listing, in_list)
    (folder / "class0/003.png").rename(folder / "class1/003.png")
    with pytest.raises(InputError, match=r"class1/003\.png is new"):
        matched(folder, before)
    for path in write_folder(tmp_path / "other").glob("*/*"):
        path.write_bytes(encoded(tagged(200)))
    with pytest.raises(InputError, match="15 more have other content"):
        matched(tmp_path / "other", before)


def test_records_are_known_by_their_count_and_samples(tmp_path):
    def write(numbers):
        rows = [{"image/encoded": [encoded(tagged(n))], "image/class/label": [0]} for n in numbers]
        return write_records(tmp_path / f"records-{numbers[0]}-{len(numbers)}", rows)

    before = taken(write(range(5)))
    assert len(matched(write([9, 1, 2, 3, 4]), before).replaced) == 1
    with pytest.raises(InputError, match="it has 4 images, not 5"):
        matched(write(range(4)), before)
    with pytest.raises(InputError, match="other content"):
        matched(write(range(1, 6)), before)


LABELS = {"class": ("a", "b"), "multi": (["a"], ["a", "b"]), "float": (0.25, 0.5)}


def as_arrays(labels, root):
    return {"image": noise(len(labels), 4, 4, 3), "label": labels}


def as_items(labels, root):
    return [{"image": noise(4, 4, 3), "label": label} for label in labels]


def as_parquet(labels, root):
    table = pa.table({"image": [encoded(tagged(0))] * len(labels), "label": labels})
    pq.write_table(table, root / "set.parquet")
    return root / "set.parquet"


def as_hugging_face(labels, root):
    datasets = pytest.importorskip("datasets")
    return datasets.Dataset.from_dict(
        {"image": [encoded(tagged(0))] * len(labels), "label": labels}
    )


def as_list(labels, root):
    paths = sorted(write_folder(root / "images", len(labels)).glob("*/*"))
    cells = ["|".join(label) if isinstance(label, list) else label for label in labels]
    rows = [f"{path},{cell}" for path, cell in zip(paths, cells, strict=True)]
    (root / "set.csv").write_text("\n".join(["path,label", *rows]))
    return root / "set.csv"


@pytest.mark.parametrize("label_type", LABELS)
@pytest.mark.parametrize("make", [as_arrays, as_items, as_parquet, as_hugging_face, as_list])
def test_one_changed_label_is_noticed_wherever_the_labels_can_be_listed(make, label_type, tmp_path):
    options, labels = {"label_type": label_type}, list(LABELS[label_type]) * 30
    before = taken(make(labels, tmp_path), options)
    assert matched(make(labels, tmp_path), before, options=options).replaced == []
    labels[2] = labels[1]  # it is none of the examples that are sampled
    with pytest.raises(InputError, match=r"2(\.png)? has another label$"):
        matched(make(labels, tmp_path), before, options=options)


def test_labels_are_compared_in_data_that_has_moved(folder, tmp_path):
    before = taken(listed(folder))
    listing = listed(shutil.move(folder, tmp_path / "moved"))
    listing.write_text(listing.read_text().replace("003.png,class0", "003.png,class1"))
    with pytest.raises(InputError, match=r"003\.png has another label"):
        matched(listing, before)


def test_labels_that_an_inventory_did_not_know_are_filled_in():
    arrays = as_arrays([0, 1, 1], None)
    before = taken(arrays)._replace(labels=np.full(3, -1))
    assert matched(arrays, before).labels.tolist() == [0, 1, 1]
