"""A loader in a forked child gives a batch, or an error that names the fork. The child can exit."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import jaxaug

SCRIPT = """
import os, signal, sys, jaxaug

def loader():
    options = {"size": 64, "training": True, "shard_index": 0, "shard_count": 1}
    return jaxaug.data.load(sys.argv[1], batch_size=300, **options)

def in_a_child(batches):
    if child := os.fork():
        return print(os.waitpid(child, 0)[1], flush=True)
    signal.alarm(100)
    try:
        print(len(next(iter(batches()))["image"]), end=" ")
    except jaxaug.InputError as error:
        print("fork" in str(error), end=" ")
    sys.exit()

first = loader()
in_a_child(lambda: first)
in_a_child(loader)
next(iter(first))
in_a_child(lambda: first)
next(running := iter(first))
for batches in (loader, lambda: running, lambda: first.dataset):
    in_a_child(batches)
print(len(next(running)["image"]))
"""


@pytest.mark.slow
def test_a_child_reads_until_the_parent_has_read_and_is_refused_after(folder):
    done = subprocess.run([sys.executable, "-c", SCRIPT, folder], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["300 0"] * 2 + ["True 0"] * 4 + ["300"], done.stderr


@pytest.mark.filterwarnings("ignore:.*fork")
def test_prefetch_names_the_fork_too():
    next(batches := jaxaug.prefetch([np.zeros(4)] * 9))
    if not (child := os.fork()):
        signal.alarm(100)
        try:
            list(batches)
        except jaxaug.InputError as error:
            os._exit("fork" not in str(error))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0 and len(list(batches)) == 8
