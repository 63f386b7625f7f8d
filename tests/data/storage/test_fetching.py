"""How the loader fetches single examples from a bucket, and what it does when that fails."""

import subprocess
import sys

import pytest
from shard_files import as_pack, as_records, as_tar
from support import assert_same, load

import jaxaug
from jaxaug.data import Mixture, Pack, TFRecords, WebDataset
from jaxaug.data.storage import buckets, fetching
from jaxaug.data.storage.snapshots import Extent, Snapshot, version_of
from jaxaug.errors import InputError

KINDS = {"a.tar": (as_tar, WebDataset), "a.rec": (as_records, TFRecords), "pack": (as_pack, Pack)}
BY_TENSORSTORE = "by tensorstore$"
on_s3 = pytest.mark.parametrize("bucket", ["s3"], indirect=True)


def requests_of_a_pass(bucket, loader, *fault, **how):
    bucket.watch(*fault, **how)
    return list(loader), bucket.notes()["requests"]


def loader_of(source, **options):
    return jaxaug.data.load(source, batch_size=8, size=8, training=False, **options)


@pytest.mark.oldest
@pytest.mark.parametrize("name", KINDS)
def test_an_example_takes_one_request_whatever_the_shards_name(bucket, tmp_path, caplog, name):
    write, kind = KINDS[name]
    url = bucket.upload(path := write(tmp_path / name, range(12)), f"é +%20/{name}")
    batches, requests = requests_of_a_pass(bucket, loader_of(kind(url)))
    assert_same(batches, load(path))
    assert [line.endswith("signed by tensorstore") for line in requests] == [True] * 12
    assert not caplog.records


@on_s3
def test_a_mixture_fetches_its_remote_part_and_reads_its_local_one(bucket, tmp_path):
    near, far = as_pack(tmp_path / "near", range(3)), as_pack(tmp_path / "far", range(9, 14))
    batches, requests = requests_of_a_pass(bucket, loader_of(Mixture([near, bucket.upload(far)])))
    assert_same(batches, load(Mixture([near, far])))
    assert [line.endswith("by tensorstore") for line in requests] == [True] * 5


@on_s3
def test_what_is_kept_in_memory_is_not_fetched_again(bucket, tmp_path):
    list(loader := loader_of(bucket.upload(as_pack(tmp_path / "pack", range(4))), cache=True))
    assert not [line for line in requests_of_a_pass(bucket, loader)[1] if "GET" in line]


def test_a_sound_record_of_a_rewritten_shard_is_refused_at_once(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxaug.data.storage.snapshots._REMOTE_SECONDS", 1e6)
    list(loader := loader_of(bucket.upload(as_records(tmp_path / "a.rec", [3] * 4))))
    bucket.upload(as_records(tmp_path / "new.rec", [42] * 4), "a.rec")
    with pytest.raises(InputError, match=r"a\.rec has changed since it was opened"):
        list(loader)


@pytest.mark.parametrize("fault", [503, "cut"])
def test_a_passing_failure_is_retried_without_a_word(bucket, tmp_path, caplog, fault):
    loader = loader_of(bucket.upload(path := as_pack(tmp_path / "pack", range(4))))
    batches, requests = requests_of_a_pass(bucket, loader, fault, only=0)
    assert_same(batches, load(path))
    assert [line.endswith("by tensorstore") for line in requests] == [True] * 5
    assert not caplog.records


def test_pyarrow_takes_over_for_a_while_where_tensorstore_is_refused(
    bucket, tmp_path, caplog, monkeypatch
):
    loader = loader_of(bucket.upload(path := as_pack(tmp_path / "pack", range(4))))
    for pause, refused in ((0, 4), (600, 4), (600, 0)):
        monkeypatch.setattr(fetching, "_PAUSE_SECONDS", pause)
        assert_same(requests_of_a_pass(bucket, loader, 403, BY_TENSORSTORE)[0], load(path))
        assert bucket.notes()["faults"] == refused
    [warning] = caplog.messages
    assert bucket.url in warning and "more CPU time" in warning and "[" not in warning


@on_s3
def test_a_request_that_gets_no_answer_is_given_up(bucket, monkeypatch):
    buckets.write(url := f"{bucket.url}/a", [b"0123456789"])
    extent = Extent(Snapshot(url, version_of(url)), 2, 3)
    monkeypatch.setattr(fetching, "_PATIENCE_SECONDS", 0)
    bucket.watch(delay=0.2)
    fetcher = fetching.Fetcher(1)
    assert fetcher.start(extent)() == b"234"
    assert fetcher.start(extent) is None


@on_s3
def test_a_long_queue_is_not_taken_for_silence(bucket, monkeypatch):
    buckets.write(url := f"{bucket.url}/a", [bytes(range(12))])
    file, fetcher = Snapshot(url, version_of(url)), fetching.Fetcher(1)
    monkeypatch.setattr(fetching, "_PATIENCE_SECONDS", 2)
    bucket.watch(delay=0.2)
    waits = [fetcher.start(Extent(file, offset, 1)) for offset in range(12)]
    assert b"".join(wait() for wait in waits) == bytes(range(12))
    assert [line.endswith("by tensorstore") for line in bucket.notes()["requests"]] == [True] * 12


def test_no_credentials_go_to_a_public_bucket(bucket, tmp_path):
    url = bucket.upload(as_pack(tmp_path / "pack", range(4))).replace("//", "//anonymous@")
    requests = requests_of_a_pass(bucket, loader_of(url))[1]
    assert len(requests) >= 4 and not [line for line in requests if "signed" in line]


@pytest.mark.parametrize("bucket", ["gs"], indirect=True)
def test_tensorstore_asks_no_other_server_than_pyarrow(bucket, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("TENSORSTORE_GCS_HTTP_URL", "http://127.0.0.1:1")
    assert_same(load(bucket.upload(path := as_pack(tmp_path / "pack", range(4)))), load(path))
    assert not caplog.records


@on_s3
def test_the_keys_may_be_in_a_profile(bucket, tmp_path, monkeypatch):
    url = bucket.upload(as_pack(tmp_path / "pack", range(4)))
    (file := tmp_path / "keys").write_text("[mine]\naws_access_key_id=a\naws_secret_access_key=b\n")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(file))
    monkeypatch.setenv("AWS_PROFILE", "mine")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    requests = requests_of_a_pass(bucket, loader_of(url))[1]
    assert [line.endswith("signed by tensorstore") for line in requests] == [True] * 4


@on_s3
def test_a_fork_leaves_tensorstore_alone_and_both_processes_exit(bucket):
    buckets.write(url := f"{bucket.url}/a", [b"0123456789"])
    script = f"""
import os, warnings
from jaxaug.data.storage import fetching, snapshots
warnings.simplefilter("ignore", DeprecationWarning)
extent = snapshots.Extent(snapshots.Snapshot({url!r}, snapshots.version_of({url!r})), 2, 3)
assert (fetcher := fetching.Fetcher(4)).start(extent)() == b"234"
in_flight = fetcher.start(extent)
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0 and in_flight() == b"234"
else:
    assert fetching.Fetcher(4).start(extent) is None
"""
    bucket.watch(delay=0.1)
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
