"""Batches that several threads fill, in memory that is used again."""

import gc
import itertools
import subprocess
import sys
import threading

import jax
import numpy as np
import pytest
from support import assert_same, joined, load, tags, write_folder

import jaxaug
from jaxaug import InputError
from jaxaug.data.batching.memory import Arrays


@pytest.mark.parametrize("threads", [1, 2, 9])
def test_a_batch_of_many_chunks_equals_many_small_batches(folder, threads):
    large, small = load(folder, 3, batch_size=400, threads=threads), load(folder, 24, batch_size=50)
    for name in ("image", "label"):
        assert np.array_equal(joined(large, name), joined(small, name))


def test_the_first_broken_file_of_a_batch_is_named_whichever_thread_meets_it(tmp_path):
    files = sorted(write_folder(tmp_path, 250, 1).glob("*/*"))
    for number in (120, 130):
        files[number].write_bytes(b"")
    with pytest.raises(InputError, match=r"120\.png"):
        load(tmp_path, batch_size=250, threads=4)
    options = {"batch_size": 250, "size": 8, "training": False, "on_error": "skip", "threads": 4}
    loader = jaxaug.data.load(tmp_path, **options)
    assert [np.flatnonzero(~batch["valid"]).tolist() for batch in loader] == [[120, 130]]
    assert list(loader.skipped) == [str(files[120]), str(files[130])]


def test_memory_is_used_again_only_when_its_last_view_has_gone():
    arrays = Arrays((5, 7), np.int32)
    corner = arrays.take()[:2, :3].T.view(np.uint32)
    address = corner.ctypes.data
    other = arrays.take()
    assert other.ctypes.data != address and address % 64 == 0
    del corner
    assert arrays.take().ctypes.data == address


@pytest.mark.parametrize("keep", [lambda x: x, lambda x: x[3:5], jax.device_put])
def test_what_is_kept_of_a_batch_is_never_written_over(folder, keep):
    batches = iter(jaxaug.data.load(folder, batch_size=8, size=16, training=True, threads=3))
    kept, copies = [], []
    for step in range(90):
        image = next(batches)["image"]
        if step % 3 == 0:
            kept.append(keep(image))
            copies.append(np.array(keep(image.copy())))
    assert np.array_equal(kept, copies)


def test_two_iterations_of_one_loader_do_not_meet(folder):
    loader = jaxaug.data.load(folder, batch_size=200, size=8, training=True, threads=4)
    _, first, second = zip(*zip(range(6), loader, loader, strict=False), strict=True)
    assert_same(first, second)
    assert tags(first) == tags(load(folder, 6, batch_size=200, threads=1))


@pytest.mark.parametrize("count", [None, 1])
def test_a_dropped_loaders_threads_end_without_a_garbage_collection(folder, count, capfd):
    before = set(threading.enumerate())
    gc.disable()
    try:
        loader = jaxaug.data.load(folder, batch_size=300, size=8, training=bool(count), threads=3)
        assert len(list(itertools.islice(loader, count))) == 1
        workers = [t for t in set(threading.enumerate()) - before if t.name.startswith("jaxaug")]
        del loader
        for worker in workers:
            worker.join(20)
        assert workers and not any(worker.is_alive() for worker in workers)
    finally:
        gc.enable()
    assert capfd.readouterr().err == ""


def test_the_dataset_outlives_its_loader(folder):
    batches = iter(jaxaug.data.load(folder, batch_size=8, size=8, training=True).dataset.take(30))
    gc.collect()
    assert tags(batches) == tags(load(folder, 30))


@pytest.mark.slow
def test_a_thread_that_outlives_the_main_one_still_gets_batches(folder):
    script = """
import jaxaug, sys, threading
loader = jaxaug.data.load(sys.argv[1], batch_size=300, size=8, training=True, threads=2)
batches = iter(loader)
next(batches)
def train():
    threading.main_thread().join()
    print(sum(len(next(batches)["image"]) for _ in range(10)))
threading.Thread(target=train).start()
"""
    done = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, timeout=200)
    assert (done.stdout, done.stderr) == (b"3000\n", b"")
