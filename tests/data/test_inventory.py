import shutil

import pytest
from support import encoded, tagged, write_folder, write_records

from jaxaug import InputError
from jaxaug.data import inventory
from jaxaug.data.options import SourceOptions
from jaxaug.data.sources.base import Gone
from jaxaug.data.sources.opening import open_source

OPTIONS = SourceOptions()


def taken(source):
    return inventory.take(open_source(source, OPTIONS), OPTIONS)


def matched(source, before, broken=()):
    return inventory.match(open_source(source, OPTIONS), OPTIONS, before, set(broken))


def listed(folder):
    rows = [f"{path},{path.parent.name}\n" for path in sorted(folder.glob("*/*"))]
    (folder.parent / "list.csv").write_text("".join(rows))
    return folder.parent / "list.csv"


def test_files_keep_their_numbers_when_one_is_deleted_and_one_saved_in_another_format(folder):
    before = taken(folder)
    (folder / "class0/003.png").unlink()
    (folder / "class1/020.png").unlink()
    (folder / "class1/020.jpg").write_bytes(encoded(tagged(20), "JPEG"))
    source, gone, replaced = matched(folder, before)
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
    assert matched(listed(moved), before)[1:] == matched(moved, before)[1:] == ([], [])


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
