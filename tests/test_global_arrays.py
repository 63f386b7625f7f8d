"""`sharding=`: batches for plain jit. Run as a script, this is one of two processes."""

import itertools
import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from support import ROOT, assert_same, free_address, load, tiny_config

import jaxaug
from jaxaug import InputError

TRANSFORM = jaxaug.Chain(jaxaug.HorizontalFlip(), jaxaug.RandomLayers(["rotate", "brightness"], 1))
AUTO, EXPLICIT = AxisType.Auto, AxisType.Explicit


def step(number, batch):
    return jaxaug.augment_batch(jax.random.fold_in(jax.random.key(5), number), batch, TRANSFORM)


def sharding_over(order, kind, spec):
    """A 2x2 mesh of the devices in `order`."""
    devices = np.array(jax.devices())[order].reshape(2, 2)
    return NamedSharding(Mesh(devices, ("data", "model"), axis_types=(kind, kind)), spec)


def augmented(folder, sharding, batch_size=8):
    loader = jaxaug.data.load(folder, batch_size=batch_size, size=8, training=True)
    with jax.set_mesh(sharding.mesh):
        batches = list(itertools.islice(jaxaug.prefetch(loader, sharding=sharding), 3))
        for field in jax.tree.leaves(batches):
            assert len(field) == batch_size and field.sharding.spec[:1] == sharding.spec[:1]
            assert field.sharding.mesh == sharding.mesh
        results = [jax.jit(step)(np.int32(n), batch) for n, batch in enumerate(batches)]
    return process_allgather(results, tiled=True)


def on_one_device(folder, batch_size=8):
    batches = load(folder, 3, batch_size=batch_size, shard_index=0, shard_count=1)
    return [jax.jit(step)(np.int32(n), batch) for n, batch in enumerate(batches)]


def configured(config, **options):
    batches = list(itertools.islice(jaxaug.pipeline.load(config, **options), 2))
    return process_allgather(batches, tiled=True)


@pytest.mark.parametrize("kind", [AUTO, EXPLICIT])
@pytest.mark.parametrize("spec", [P("data"), P(("data", "model"), None, None, None), P()])
def test_a_jit_step_on_a_2x2_mesh_gets_the_pixels_of_one_device(folder, kind, spec):
    assert_same(augmented(folder, sharding_over([0, 1, 2, 3], kind, spec)), on_one_device(folder))


@pytest.mark.parametrize("kind", [AUTO, EXPLICIT])
@pytest.mark.parametrize("training", [True, False])
def test_a_config_gives_jit_the_batches_that_it_gives_pmap(folder, kind, training):
    config, sharding = tiny_config(folder), sharding_over([0, 1, 2, 3], kind, P("data"))
    with jax.set_mesh(sharding.mesh):
        pipeline = jaxaug.pipeline.load(config, training=training, sharding=sharding)
        ours = list(itertools.islice(pipeline, 2))
    assert ours[0]["image"].sharding.is_equivalent_to(sharding, 4)
    theirs = configured(config, training=training)
    assert_same(ours, jax.tree.map(lambda x: x.reshape(8, *x.shape[2:]), theirs))


def test_what_cannot_be_placed_is_named():
    sharding = sharding_over([0, 1, 2, 3], AUTO, P("data"))
    for batch, options, message in [
        (np.zeros((5, 3)), {"sharding": sharding}, r"shape \(5, 3\) does not split"),
        ({"n": 3}, {"sharding": sharding}, "needs a batch axis"),
        (np.zeros(4), {"sharding": sharding.mesh}, "NamedSharding.*got a Mesh"),
        (np.zeros(4), {"sharding": sharding.update(spec=P("data", "model"))}, "batch axis only"),
        (np.zeros(4), {"sharding": sharding, "devices": jax.devices()}, "not both"),
    ]:
        with pytest.raises(InputError, match=message):
            next(jaxaug.prefetch([batch], **options))


@pytest.mark.slow
def test_two_processes_get_the_pixels_of_one_device(folder, tmp_path):
    config, address = tiny_config(folder), free_address()
    settings = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "PYTHONPATH": str(ROOT / "tests")}
    command = [sys.executable, __file__, folder, config, tmp_path / "out.npy", address]
    processes = [subprocess.Popen([*command, number], env=settings) for number in "01"]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    alone = configured(config, sharding=jax.sharding.SingleDeviceSharding(jax.devices()[0]))
    assert np.array_equal(np.load(tmp_path / "out.npy"), [batch["image"] for batch in alone])


def one_of_two(folder, config, out, address, number):
    jax.distributed.initialize(
        address, 2, int(number), None, "deactivate", coordinator_bind_address=address
    )
    for order, kind, spec, batch_size in [
        ([0, 1, 2, 3], AUTO, P("data"), 8),  # each process holds the rows that it read
        ([0, 1, 2, 3], EXPLICIT, P(("data", "model")), 8),
        ([2, 3, 0, 1], AUTO, P("data"), 8),  # each holds the other's
        ([0, 2, 1, 3], EXPLICIT, P("data"), 8),  # the model axis spans them: both need every row
        ([0, 1, 2, 3], AUTO, P("model"), 6),  # and a share does not split over its two devices
    ]:
        ours = augmented(folder, sharding_over(order, kind, spec), batch_size)
        assert_same(ours, on_one_device(folder, batch_size))
    batches = configured(config, sharding=sharding_over([0, 2, 1, 3], AUTO, P("data")))
    if number == "0":
        np.save(out, [batch["image"] for batch in batches])


if __name__ == "__main__":
    one_of_two(*sys.argv[1:])
