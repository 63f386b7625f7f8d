"""Data in a bucket, against emulators of S3 and GCS."""

import itertools
import os
import re
import ssl
import subprocess
import sys

import numpy as np
import pytest
from shard_files import as_pack, as_parquet, as_records, as_tar
from support import assert_same, joined, load

import jaxaug
from jaxaug.data import inventory
from jaxaug.data.options import ReadOptions
from jaxaug.data.storage import buckets, filesystem, snapshots
from jaxaug.errors import BucketError, InputError

WRITERS = {"a.tar": as_tar, "a.rec": as_records, "pack": as_pack, "a.parquet": as_parquet}
each_kind = pytest.mark.parametrize("name", WRITERS)
on_s3 = pytest.mark.parametrize("bucket", ["s3"], indirect=True)


@pytest.mark.oldest
@each_kind
def test_a_bucket_gives_the_batches_of_the_disk(bucket, tmp_path, name):
    url = bucket.upload(path := WRITERS[name](tmp_path / name, range(12)))
    assert_same(load(url), load(path))
    for options in ({}, {"read_block": 3}):
        assert_same(load(url, 2, threads=1, **options), load(path, 2, **options))


def test_globs_and_braces_match_as_on_a_disk(bucket, tmp_path):
    for name in ("a/t-0.tar", "a/t-1.tar", "a/t-2/deep.tar", "b/t-0.tar", "t-0.tar"):
        (file := tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"x")
    url = bucket.upload(folder := tmp_path / "set")
    patterns = {"a/t-*": 2, "*/t-0.tar": 2, "{a,b}/t-?.tar": 3, "a/t-{0..3}.tar": 4, "t-0.tar": 1}
    for pattern, count in (patterns | {"a": 0, "c/*": 0, "*": 1}).items():
        local = [x.replace(str(folder), url) for x in filesystem.matching(f"{folder}/{pattern}")]
        assert filesystem.matching(f"{url}/{pattern}") == local and len(local) == count


def test_only_not_found_means_absent(bucket, tmp_path):
    url = bucket.upload(as_tar(tmp_path / "a-0.tar", [0]))
    file = snapshots.Snapshot(url, snapshots.version_of(url))
    assert not filesystem.exists(f"{url}.idx")
    with pytest.raises(InputError, match=r"a-1\.tar cannot be read: there is no such file"):
        load(f"{bucket.url}/a-{{0..1}}.tar")
    with pytest.raises(InputError, match="There is no folder or file"):
        load(bucket.url)
    bucket.watch(403)
    for ask in (filesystem.exists, filesystem.matching, filesystem.read_file):
        with pytest.raises(BucketError, match=f"^Cannot read {url}: "):
            ask(url)
    with pytest.raises(BucketError, match=f"^Cannot list {bucket.url}: "):
        filesystem.matching(f"{bucket.url}/*.tar")
    with pytest.raises(BucketError, match=url):
        file.check(just_read=True)


@each_kind
def test_no_failed_request_is_taken_for_a_broken_image(bucket, tmp_path, monkeypatch, name):
    url = bucket.upload(path := WRITERS[name](tmp_path / name, range(2)))
    expected, stops = load(path, with_index=True), 0
    for number in itertools.count():
        monkeypatch.setenv("JAXAUG_CACHE_DIR", str(tmp_path / f"cache-{number}"))
        bucket.watch(403, only=number)
        try:
            assert_same(load(url, on_error="skip", with_index=True), expected)
        except InputError as error:
            assert re.match(f"Cannot (read|list) {bucket.url}/", str(error))
            stops += 1
        if not bucket.notes()["faults"]:
            break
    assert stops > 5


@on_s3
def test_nor_does_it_pass_for_other_data_or_spoil_a_check(bucket, tmp_path):
    source = jaxaug.data.Pack(bucket.upload(as_pack(tmp_path / "pack", range(2))))
    bucket.watch(403, "^GET")
    with pytest.raises(BucketError):
        inventory.samples_of(source, ReadOptions())
    with pytest.raises(BucketError):
        jaxaug.data.check(source)


@pytest.mark.parametrize("fault", [503, "cut"])
def test_a_passing_failure_is_retried(bucket, fault):
    buckets.write(url := f"{bucket.url}/a.gz", [b"0123456789"])
    buckets.version(url)
    bucket.watch(fault, only=0)
    assert filesystem.read_part(url, 2, 6) == b"234567" and bucket.notes()["faults"] == 1
    bucket.watch(fault, "alt=media|bytes=", only=0)
    assert filesystem.read_all(url) == b"0123456789" and bucket.notes()["faults"] == 1


@pytest.mark.parametrize("size", [3, 11 << 20])
def test_a_write_that_fails_leaves_the_file_as_it_was(bucket, size):
    buckets.write(url := f"{bucket.url}/a", [b"old"])
    bucket.watch(403, "^PUT", only=0)
    with pytest.raises(BucketError, match=f"^Cannot write {url}: "):
        buckets.write(url, [bytes(size)])
    assert filesystem.read_all(url) == b"old"


@each_kind
def test_a_rewritten_shard_stops_its_loader_and_gets_no_old_index(
    bucket, tmp_path, monkeypatch, name
):
    monkeypatch.setattr(snapshots, "_REMOTE_SECONDS", 0)
    url = bucket.upload(WRITERS[name](tmp_path / name, [3] * 4))
    loader = jaxaug.data.load(url, batch_size=4, size=8, training=False, on_error="skip")
    assert joined(list(loader), "label").tolist() == [3] * 4
    bucket.upload(WRITERS[name](tmp_path / f"new-{name}", [42] * 4), name)
    with pytest.raises(InputError, match="has changed since it was opened"):
        list(loader)
    assert joined(load(url), "label").tolist() == [42] * 4


@pytest.mark.slow
@on_s3
def test_a_pass_over_a_pack_fetches_it_once_with_many_reads_at_once(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1})  # more cores read further ahead
    count, noise = 1280, np.random.default_rng(0).integers(0, 256, (24, 24, 3), np.uint8)
    jaxaug.data.pack([(noise, 0)] * count, path := tmp_path / "pack", mode="raw", num_classes=1)
    url = bucket.upload(path)
    bucket.watch(delay=0.03)
    loader = jaxaug.data.load(url, batch_size=32, size=8, training=True, with_index=True)
    seen = joined(list(itertools.islice(batches := iter(loader), count // 32)), "index")
    batches.close()
    notes = bucket.notes()
    assert sorted(seen) == list(range(count))
    assert 1 <= notes["bytes"] / sum(file.stat().st_size for file in path.iterdir()) <= 1.2
    assert len(notes["requests"]) <= 1.2 * count and notes["most_at_once"] >= 48


@pytest.mark.parametrize("bucket", ["gs"], indirect=True)
def test_gcs_is_asked_for_a_whole_shard_only_when_it_is_opened(bucket, tmp_path):
    source = jaxaug.data.Pack(bucket.upload(as_pack(tmp_path / "pack", range(12))))
    bucket.watch()
    load(source)
    downloads = [line for line in bucket.notes()["requests"] if "alt=media" in line]
    assert len(downloads) >= 12 and all(re.search(r"bytes=\d+-\d+", x) for x in downloads)


@pytest.mark.parametrize("bucket", ["gs"], indirect=True)
def test_gcs_is_told_where_the_certificates_are(bucket, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "own.pem")
    assert not buckets.exists(f"{bucket.url}/a") and os.environ.pop("SSL_CERT_FILE") == "own.pem"
    buckets.disconnect()
    assert not buckets.exists(f"{bucket.url}/a")
    assert ssl.create_default_context(cafile=os.environ["SSL_CERT_FILE"]).get_ca_certs()


@on_s3
def test_a_public_bucket_is_read_without_credentials(bucket):
    for user, how in (("", "signed"), ("anonymous@", "anonymous")):
        bucket.watch()
        assert not filesystem.exists(bucket.url.replace("//", f"//{user}") + "/a")
        assert [line.split()[-1] for line in bucket.notes()["requests"]] == [how]


def test_other_schemes_go_to_pyarrow_or_get_a_line(tmp_path):
    path = as_tar(tmp_path / "a.tar", range(3))
    assert_same(load(f"file://{tmp_path}/*.tar"), load(path))
    with pytest.raises(InputError, match=r"Cannot open az://box/a\.tar.*Use gs://, s3://, abfs://"):
        load("az://box/a.tar")


def run_python(script):
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=100)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_fork_makes_its_own_connections_and_both_processes_exit(bucket):
    buckets.write(url := f"{bucket.url}/a", [bytes(range(100))])
    run_python(f"""
import os, sys, warnings
from jaxaug.cli.main import main
from jaxaug.data.storage import buckets
assert "pyarrow" not in sys.modules
warnings.simplefilter("ignore", DeprecationWarning)
buckets.read_part({url!r}, 0, 1)
child = os.fork()
for n in range(20) if child else range(50, 70):
    assert buckets.read_part({url!r}, n, 1) == bytes([n])
assert not child or os.waitpid(child, 0)[1] == 0
""")


@pytest.mark.slow
@on_s3
def test_python_exits_while_reads_are_in_flight(bucket, tmp_path):
    url = bucket.upload(as_pack(tmp_path / "pack", range(12)))
    bucket.watch(delay=0.1)
    run_python(f"""
import jaxaug
batches = iter(jaxaug.data.load({url!r}, batch_size=32, size=8, training=True))
next(batches)
""")
