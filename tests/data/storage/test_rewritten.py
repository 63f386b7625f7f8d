"""A shard that is rewritten with its size and its time kept, as `cp -p` may leave it."""

import itertools

import pytest
from shard_files import as_pack, as_parquet, as_records, as_tar, overwrite
from support import joined, load

import jaxaug
from jaxaug import InputError
from jaxaug.data.sources.parquet import rows as parquet
from jaxaug.data.storage import buckets, filesystem, snapshots

OLD, NEW = [3] * 12, [42] * 12
WRITERS = {"a.tar": as_tar, "a.rec": as_records, "pack": as_pack}
WRITERS |= {"small.parquet": as_parquet, "large.parquet": as_parquet}


@pytest.fixture(params=WRITERS)
def source(request, tmp_path, own_cache, monkeypatch):
    """The path, and a function that gives its examples the new labels."""
    name = request.param
    if name.startswith("large"):
        monkeypatch.setattr(parquet, "MEMORY_BYTES", 1000)
    old, new = WRITERS[name](tmp_path / name, OLD), WRITERS[name](tmp_path / f"new-{name}", NEW)
    return old, lambda: overwrite(old, new)


@pytest.mark.parametrize("read_block", [None, 4])
def test_before_a_start_it_gives_its_new_labels(source, read_block):
    path, rewrite = source
    assert joined(load(path, 3, read_block=read_block), "label").tolist() == OLD * 2
    rewrite()
    assert joined(load(path, 3, read_block=read_block), "label").tolist() == NEW * 2


@pytest.mark.parametrize("options", [{}, {"read_block": 4}, {"cache": True}], ids=str)
def test_during_a_run_it_is_an_error_that_is_not_skipped(source, options):
    path, rewrite = source
    loader = jaxaug.data.load(
        path, batch_size=12, size=8, training=True, on_error="skip", **options
    )
    assert joined(list(itertools.islice(loader, 2)), "label").tolist() == OLD * 2
    rewrite()
    with pytest.raises(InputError, match=rf"{path.name}\S* has changed since it was opened"):
        next(iter(loader))
    assert not loader.skipped


@pytest.mark.parametrize("read_block", [None, 4])
def test_so_is_one_that_is_cut_short_before_its_first_batch(source, read_block):
    path, _ = source
    options = {"training": False, "on_error": "skip", "read_block": read_block}
    loader = jaxaug.data.load(path, batch_size=12, size=8, **options)
    (next(path.glob("*.tfrecord")) if path.is_dir() else path).write_bytes(b"cut")
    with pytest.raises(InputError, match="has changed"):
        list(loader)


def test_a_store_that_keeps_no_times_gets_no_old_index(own_cache):
    for mark, expected in (("etag", b"index"), ("", None)):
        file = snapshots.Snapshot("s3://bucket/a.tar", snapshots.Version(9, mark))
        file.cached("tar").store(b"index")
        assert (file.cached("tar").load() or None) == expected


def test_a_remote_file_is_looked_at_after_each_read_that_has_no_checksum(monkeypatch):
    versions = iter([(9, "a"), (9, "b"), (9, "b")])
    monkeypatch.setattr(buckets, "version", lambda path: next(versions))
    monkeypatch.setattr(filesystem, "read_part", lambda *part: b"data")
    monkeypatch.setattr(snapshots, "_REMOTE_SECONDS", 1e9)
    file = snapshots.Snapshot("s3://bucket/a.tar", snapshots.Version(9, "a"))
    assert file.read(0, 4) == file.read(0, 4, has_checksum=True) == b"data"
    file.check()
    for use in (lambda: file.read(0, 4), file.check):
        with pytest.raises(InputError, match="has changed"):
            use()
