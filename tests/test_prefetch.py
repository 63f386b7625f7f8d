import itertools

import jax
import numpy as np
import pytest

import jaxaug
from jaxaug import InputError


@pytest.mark.whole
def test_every_image_keeps_its_label_over_200_steps_without_blocking(folder):
    loader = jaxaug.data.load(folder, batch_size=8, size=8, training=True)
    step = jax.pmap(
        lambda batch: batch["image"][:, 0, 0, 0].astype("int32") * 3 // 37 == batch["label"]
    )
    batches = jaxaug.prefetch(loader)
    results = [step(batch) for batch in itertools.islice(batches, 200)]
    assert len(results) == 200 and np.all(results)
    images = next(batches)["image"]
    assert images.shape == (4, 2, 8, 8, 3)
    assert [shard.device for shard in images.addressable_shards] == jax.local_devices()


@pytest.mark.parametrize("for_jit", [False, True])
def test_a_loader_may_reuse_its_buffer(for_jit):
    def reusing():
        memory = np.empty(4096 + 64, np.uint8)
        buffer = memory[-memory.ctypes.data % 64 :][:4096]  # aligned, so that JAX need not copy
        for number in range(20):
            buffer[:] = number
            yield buffer

    sharding = jax.sharding.SingleDeviceSharding(jax.devices()[1]) if for_jit else None
    batches = list(jaxaug.prefetch(reusing(), sharding=sharding))
    assert [int(np.max(batch)) for batch in batches] == list(range(20))


def test_an_error_comes_after_the_batches_before_it():
    batches = jaxaug.prefetch([np.zeros(4), np.zeros(6)])
    assert next(batches).shape == (4, 1)
    with pytest.raises(InputError, match=r"\(6,\) does not split over 4 devices"):
        next(batches)


def test_ids_beyond_32_bits_are_refused_until_jax_has_64():
    def first(ids):
        return np.ravel(next(jaxaug.prefetch([{"photo": {"id": ids}}]))["photo"]["id"]).tolist()

    ids = 5_000_000_000 + np.arange(4)
    assert first(ids - ids[0]) == [0, 1, 2, 3] and first(ids.astype(str)) == list(map(str, ids))
    with pytest.raises(InputError, match=r"'photo\.id' has the value 5000000000.*JAX_ENABLE_X64"):
        first(ids)
    jax.config.update("jax_enable_x64", True)
    try:
        assert first(ids) == ids.tolist()
    finally:
        jax.config.update("jax_enable_x64", False)
