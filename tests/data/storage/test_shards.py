"""What tar, Parquet and TFRecord files keep in memory and in the cache, and their examples' ids."""

import collections
import gc
import tracemalloc

import numpy as np
import pytest
from shard_files import as_parquet, as_records, as_tar, picture
from support import assert_same, joined, load

import jaxaug
from jaxaug import InputError
from jaxaug.data import order
from jaxaug.data.findings import Findings
from jaxaug.data.options import LoaderOptions
from jaxaug.data.sources.parquet import rows as parquet
from jaxaug.data.sources.source import Reading
from jaxaug.data.sources.tfrecords import record_files
from jaxaug.data.sources.tfrecords.record_files import RecordFiles
from jaxaug.data.sources.webdataset import tar_index
from jaxaug.data.sources.webdataset.source import TarRows

ROW = len(picture(0))
WRITERS = {"tar": as_tar, "rec": as_records, "parquet": as_parquet}


@pytest.fixture
def group_reads(own_cache, monkeypatch):
    """How often each row group is read, in a set of over 400 rows, which is then a large one."""
    reads, read = collections.Counter(), parquet._read
    monkeypatch.setattr(parquet, "_read", lambda x: reads.update([x.number]) or read(x))
    monkeypatch.setattr(parquet, "MEMORY_BYTES", 400 * ROW)
    return reads


def files_in(cache):
    return [path for path in cache.rglob("*") if path.is_file() and path.stat().st_size]


def size_of(cache):
    return sum(path.stat().st_size for path in files_in(cache))


@pytest.mark.parametrize(("group_rows", "most_reads"), [(3, 2), (5, 1), (9, 3), (80, 1)])
def test_blocks_bound_parquets_memory(group_rows, most_reads, group_reads, tmp_path):
    block, lanes, count = 5, 4, 800
    path = as_parquet(tmp_path / "a.parquet", range(count), group_rows)
    rows, held = parquet.ParquetRows("a", [str(path)], Findings()), 0
    rows = rows.reader(Reading(block=block, blocks_kept=(kept := 2 * lanes + 8)))
    shuffled = order.TrainingOrder(np.arange(count), 0, lanes, LoaderOptions(read_block=block))
    epoch = shuffled[np.arange(count)].tolist()
    images = list(map(picture, range(count)))
    tracemalloc.start()
    try:
        for index in epoch:
            assert rows[index] == {"image": images[index], "label": index}
        gc.collect()
        held = sum(trace.size == ROW + 33 for trace in tracemalloc.take_snapshot().traces)
    finally:
        tracemalloc.stop()
    assert held == (0 if group_rows == 80 else kept * block)  # 33 bytes are Python's own
    assert max(group_reads.values()) <= most_reads


def test_blocks_of_large_groups_give_the_batches_of_a_small_set(tmp_path, request):
    path = as_parquet(tmp_path / "a.parquet", range(480), 40)
    expected = load(path, 70, read_block=7)
    reads = request.getfixturevalue("group_reads")
    assert_same(load(path, 70, read_block=7), expected)
    assert [reads[number] for number in range(1, 12)] == [1] * 11


def test_a_set_over_the_cap_is_refused_and_each_cure_works(group_reads, tmp_path, monkeypatch):
    path = as_parquet(tmp_path / "a.parquet", range(480), 40)
    monkeypatch.setenv("JAXAUG_CACHE_GB", str(300 * ROW / 1e9))
    with pytest.raises(InputError, match=r"a\.parquet.*JAXAUG_CACHE_GB, or set read_block to 40"):
        jaxaug.data.load(path, batch_size=8, size=8, training=True)
    assert joined(load(path), "label").tolist() == list(range(480))
    assert sorted(joined(load(path, 60, read_block=40), "label")) == list(range(480))
    monkeypatch.setenv("JAXAUG_CACHE_GB", str(600 * ROW / 1e9))
    assert sorted(joined(load(path, 60), "label")) == list(range(480))


def test_a_new_set_takes_the_room_of_one_that_is_done(
    group_reads, own_cache, tmp_path, monkeypatch
):
    monkeypatch.setenv("JAXAUG_CACHE_GB", str(600 * ROW / 1e9))
    for name in "ab":
        group_reads.clear()
        load(as_parquet(tmp_path / f"{name}.parquet", range(480), 40), 120)
        assert [group_reads[number] for number in range(1, 12)] == [1] * 11
        assert 480 * ROW < size_of(own_cache) <= 600 * ROW


def test_a_new_version_replaces_the_copy_of_the_old(group_reads, own_cache, tmp_path):
    sizes = []
    for _ in range(2):
        load(as_parquet(tmp_path / "a.parquet", range(480), 40), 60)
        sizes.append(size_of(own_cache))
    assert 480 * ROW < sizes[1] < 1.01 * sizes[0]


def test_rows_that_cannot_be_kept_are_an_error_that_is_not_skipped(
    group_reads, own_cache, tmp_path
):
    own_cache.write_text("a file, and no folder")
    with pytest.raises(InputError, match=r"a\.parquet.*Set JAXAUG_CACHE_DIR"):
        load(as_parquet(tmp_path / "a.parquet", range(480), 40), 1, on_error="skip")


DAMAGE = {
    "zeros at the start": lambda data: bytes(64) + data[64:],
    "zeros in the middle": lambda data: (
        data[: len(data) // 2].ljust(len(data) - 9, b"\0") + data[-9:]
    ),
    "a bit near the end": lambda data: data[:-16] + bytes([data[-16] ^ 1]) + data[-15:],
    "cut short": lambda data: data[:-8],
    "empty": lambda data: b"",
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("kind", WRITERS)
def test_a_damaged_index_or_copy_is_rebuilt(kind, damage, own_cache, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "MEMORY_BYTES", 1000)
    expected = load(path := WRITERS[kind](tmp_path / f"a.{kind}", range(16)), 2)
    cached = [file for file in files_in(own_cache) if not file.name.startswith("lease")]
    for file in cached:
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert cached
    assert_same(load(path, 2), expected)
    for module, name in ((parquet, "_read"), (record_files, "_scan"), (tar_index, "members")):
        monkeypatch.setattr(module, name, lambda *_: pytest.fail("the cache is still damaged"))
    assert_same(load(path, 2), expected)


def test_a_copy_in_the_place_of_another_is_rebuilt(own_cache, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "MEMORY_BYTES", 1000)
    expected = load(path := as_parquet(tmp_path / "a.parquet", range(16)), 2)
    first, second = sorted(own_cache.glob("*/rows-*/*.[12]"))
    first.write_bytes(second.read_bytes())
    assert_same(load(path, 2), expected)


@pytest.mark.parametrize(
    ("kind", "reader"),
    [
        ("tar", TarRows),
        ("parquet", parquet.ParquetRows),
        ("rec", lambda _, *rest: RecordFiles(*rest)),
    ],
)
def test_ids_are_equal_only_for_the_same_example(kind, reader, tmp_path):
    a, b = (str(WRITERS[kind](tmp_path / f"{name}.{kind}", range(6))) for name in "ab")
    (link := tmp_path / f"link.{kind}").symlink_to(b)
    both, second = (reader("", x, Findings()).file_ids() for x in ([a, b], [str(link)]))
    assert both.dtype == np.int64 and len(set(both.tolist())) == 12
    assert second.tolist() == both[6:].tolist()


def test_a_slice_of_records_keeps_their_ids(tmp_path):
    path = str(as_records(tmp_path / "a.rec", range(6)))
    whole = RecordFiles([path], Findings()).file_ids()
    sliced = RecordFiles([path, path], Findings(), [range(4, 6), range(1, 2)]).file_ids()
    assert sliced.tolist() == whole[[4, 5, 1]].tolist()
