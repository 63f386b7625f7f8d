"""Order, shards, resuming and the form of the batches."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from support import assert_same, encoded, joined, load, tagged, tags, write_folder, write_records

import jaxaug
from jaxaug import InputError
from jaxaug.data.batching.tf_setup import tf
from jaxaug.data.sources.common import image_files
from jaxaug.data.storage import filesystem

pytestmark = pytest.mark.oldest


def test_batches_have_the_promised_form(folder):
    loader = jaxaug.data.load(folder, batch_size=8, size=(6, 10), training=True)
    assert loader.class_names == ["class0", "class1", "class2"]
    assert (loader.num_examples, loader.steps_per_epoch) == (37, 4)
    batch = next(iter(loader))
    forms = {name: (value.shape, value.dtype) for name, value in batch.items()}
    assert forms == {"image": ((8, 6, 10, 3), np.uint8), "label": ((8,), np.int32)}
    assert batch["label"].tolist() == [n * 3 // 37 for n in tags([batch])]
    assert_same([batch], loader.dataset.take(1).as_numpy_iterator())
    assert not tf.config.get_visible_devices("GPU")


@pytest.mark.parametrize("dtype", ["float32", np.float16, jnp.bfloat16])
def test_a_float_dtype_keeps_the_levels(folder, dtype):
    [batch], [plain] = load(folder, 1, dtype=dtype), load(folder, 1)
    assert batch["image"].dtype == dtype
    assert np.array_equal(np.float32(batch["image"]), plain["image"])


@pytest.mark.parametrize(("batch_size", "shards"), [(8, 1), (8, 2), (64, 4), (1, 1), (300, 1)])
def test_evaluation_gives_every_image_once(folder, batch_size, shards):
    shares = [
        load(folder, batch_size=batch_size, shard_index=i, shard_count=shards)
        for i in range(shards)
    ]
    assert {len(share) for share in shares} == {-(-37 // batch_size)}
    numbers = np.concatenate([joined(share, "image")[:, 0, 0, 0] for share in shares])
    assert sorted(numbers) == list(range(37))


def test_each_epoch_has_every_image_once_in_a_new_order_with_new_crops(folder):
    images = joined(load(folder, 10), "image")
    first, second = images[:37], images[37:74]
    orders = [epoch[:, 0, 0, 0] for epoch in (first, second)]
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(37))
    assert not np.array_equal(*orders)
    same = np.all(first[np.argsort(orders[0])] == second[np.argsort(orders[1])], axis=(1, 2, 3))
    assert same.sum() <= 1
    assert tags(load(folder, 1, seed=1)) != tags(load(folder, 1))


def test_class_sorted_files_are_mixed_from_the_first_batch(tmp_path):
    [batch] = load(write_folder(tmp_path, 250, 50), 1, batch_size=32)
    assert len(set(batch["label"])) >= 18


def test_threads_prefetch_and_cache_change_no_byte(folder):
    expected = load(folder, 7, threads=1, prefetch=0)
    assert_same(load(folder, 7, threads=8, prefetch=5), expected)
    assert_same(load(folder, 7, cache=True), expected)


@pytest.mark.parametrize("count", [2, 4])
def test_hosts_share_out_one_global_order(folder, count):
    shares = [load(folder, 6, shard_index=i, shard_count=count) for i in range(count)]
    together = [{k: joined(step, k) for k in step[0]} for step in zip(*shares, strict=True)]
    assert_same(together, load(folder, 6))


@pytest.fixture
def reads(monkeypatch):
    paths, read_file = [], image_files.read_file
    monkeypatch.setattr(
        image_files, "read_file", lambda path: paths.append(path) or read_file(path)
    )
    return paths


def test_start_step_resumes_across_an_epoch_and_reads_nothing_it_skips(folder, reads):
    assert len(load(folder, 1, start_step=10**9, threads=1, prefetch=0)) == 1
    assert len(reads) <= 4 * 8
    assert_same(load(folder, 4) + load(folder, 6, start_step=4), load(folder, 10))


def test_the_cache_reads_each_file_once(folder, reads):
    load(folder, 15, cache=True, threads=1)
    assert len(reads) == len(set(reads)) == 37


def test_the_order_of_this_release_is_kept(folder):
    """A resumed run relies on it."""
    assert tags(load(folder, 1, seed=5, start_step=100)) == [1, 5, 23, 35, 11, 19, 15, 16]


def test_val_fraction_holds_out_the_same_images_whatever_the_seed(folder):
    held_out = set(joined(load(folder, val_fraction=0.25, seed=9), "image")[:, 0, 0, 0])
    trained = set(tags(load(folder, 8, val_fraction=0.25)))
    assert len(held_out) == 9 and held_out | trained == set(range(37)) and not held_out & trained
    assert held_out != set(
        joined(load(folder, val_fraction=0.25, split_seed=1), "image")[:, 0, 0, 0]
    )


@pytest.fixture
def shards(tmp_path):
    for shard, numbers in enumerate(np.array_split(np.arange(250), 3)):
        examples = [
            {"image/encoded": [encoded(tagged(n))], "image/class/label": [n]} for n in numbers
        ]
        write_records(tmp_path / f"train-{shard}", examples)
    return tmp_path / "train-*"


def test_block_reads_cover_each_epoch_resume_and_share_out(shards):
    options = {"read_block": 10, "batch_size": 4}
    batches = load(shards, 125, **options)
    numbers = tags(batches)
    assert sorted(numbers[:250]) == sorted(numbers[250:]) == list(range(250))
    assert numbers[:250] != numbers[250:] and numbers == joined(batches, "label").tolist()
    assert_same(load(shards, 9, start_step=58, **options), batches[58:67])
    half = load(shards, 5, shard_index=1, shard_count=2, **options)
    assert_same(half, [{k: v[2:] for k, v in batch.items()} for batch in batches[:5]])


def test_a_host_reads_its_own_blocks_whole(shards, monkeypatch):
    options = {"batch_size": 4, "size": 8, "training": True, "shard_index": 0, "shard_count": 2}
    batches = iter(jaxaug.data.load(shards, read_block=10, threads=1, prefetch=0, **options))
    opened, real = [], filesystem.read_part
    monkeypatch.setattr(filesystem, "read_part", lambda *part: opened.append(part) or real(*part))
    assert len(tags(next(batches) for _ in range(55))) == 110
    assert len(opened) <= 17  # 11 blocks, and those cut by a lane's or a file's end


def test_python_exits_while_a_loader_is_reading_ahead_and_says_nothing(folder):
    script = (
        "import jaxaug, sys; loader = jaxaug.data.load(sys.argv[1], batch_size=512, size=128, "
        "training=True); batches = jaxaug.prefetch(loader); raw = iter(loader.dataset);"
        "next(batches); next(raw)"
    )
    done = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, timeout=200)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"crop_fractoin": 1}, "mean 'crop_fraction'"),
        ({"size": 0}, "size"),
        ({"area": (0.9, 0.1)}, "lower end first"),
        ({"dtype": "int32"}, "uint8 or a float"),
        ({"batch_size": 0}, "batch_size"),
        ({"shard_index": 0}, "both"),
        ({"shard_index": 0, "shard_count": 3}, "not a multiple of the 3"),
        ({"crop": "random_resized"}, "training only"),
        ({"num_classes": 4}, "has 3 classes"),
        ({"val_fraction": 0.001}, "empty"),
        ({"read_block": 8}, "for TFRecords"),
    ],
)
def test_mistakes_are_named(folder, options, message):
    with pytest.raises(InputError, match=message):
        load(folder, **options)


@pytest.mark.parametrize(("theirs", "ours"), [("scale", "area"), ("num_workers", "threads")])
def test_another_librarys_name_for_an_option_is_answered_with_ours(folder, theirs, ours):
    with pytest.raises(InputError, match=f"unknown key '{theirs}'. Did you mean '{ours}'"):
        load(folder, **{theirs: 1})


def test_the_loader_outlives_jaxs_profiler(folder, tmp_path, monkeypatch):
    before = load(folder, 2)
    tracing = sys.modules["tensorflow.python.profiler.trace"]
    monkeypatch.setattr(tracing, "enabled", False)  # as jax 0.7 does
    with jax.profiler.trace(tmp_path / "profile"):
        assert_same(load(folder, 2), before)
    assert_same(load(folder, 2), before)
