"""`decoder="dali"` against the default. Here its graph runs on DALI's CPU operators."""

import jax
import numpy as np
import pytest
from PIL import Image
from support import encoded, joined, load, metrics, share_within, tiny_config

import jaxaug
from jaxaug import InputError

pytest.importorskip("nvidia.dali")  # .ci/run checks that it is there


@pytest.fixture
def jpegs(tmp_path):
    """21 photos in three classes, of which a few are not for DALI."""
    photos, (exif := Image.Exif())[0x0112] = np.asarray(jaxaug.sample_photos((300, 400))), 6
    kinds = [{}, {"progressive": True}, {"subsampling": 0}, {}, {}, {"exif": exif}]
    for n in range(21):
        pixels = photos[n % 4, : 300 - 7 * n, 9 * n :]
        data = encoded(pixels[..., 0] if n == 9 else pixels, "JPEG", **kinds[n % 6])
        (folder := tmp_path / f"photos/class{n % 3}").mkdir(parents=True, exist_ok=True)
        (folder / f"{n}.jpg").write_bytes(encoded(pixels) if n == 4 else data)
    return tmp_path / "photos"


def assert_alike(ours, usual):
    assert [batch.keys() for batch in ours] == [batch.keys() for batch in usual]
    for name in usual[0].keys() - {"image"}:
        assert all(np.array_equal(a[name], b[name]) for a, b in zip(ours, usual, strict=True))
    images = [np.concatenate([batch["image"] for batch in side]) for side in (ours, usual)]
    assert share_within(*images, 1) >= 0.99
    assert min(map(share_within, *images, [1] * len(images[0]))) >= 0.97


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (3, {}),
        (3, {"crop": "distorted_box", "interpolation": "bicubic"}),
        (3, {"antialias": False, "size": [{"size": 96}, {"step": 2, "size": 96}]}),
        (None, {}),
        (None, {"crop": "stretch"}),
    ],
)
def test_it_gives_the_defaults_batches(jpegs, count, options, caplog):
    options = {"size": (128, 112), "with_index": True, **options}
    ours, usual = (load(jpegs, count, decoder=name, **options) for name in ("dali", "cpu"))
    assert_alike(ours, usual)
    assert not np.array_equal(ours[0]["image"], usual[0]["image"]) and not caplog.text


def test_across_a_resume_and_two_shards(jpegs):
    usual, options = load(jpegs, 6, size=128), {"size": 128, "decoder": "dali", "shard_count": 2}
    shards = [
        load(jpegs, 2, shard_index=n, **options)
        + load(jpegs, 4, shard_index=n, start_step=2, **options)
        for n in range(2)
    ]
    assert_alike(jax.tree.map(lambda *parts: np.concatenate(parts), *shards), usual)


@pytest.mark.parametrize("for_jit", [False, True])
def test_each_device_keeps_its_rows_through_prefetch(jpegs, for_jit):
    [batch] = load(jpegs, 1, decoder="dali", dtype="bfloat16")
    mesh = jax.sharding.Mesh(jax.devices(), "data")
    sharding = jax.NamedSharding(mesh, jax.P("data")) if for_jit else None
    assert batch["image"].dtype == "bfloat16"
    assert [piece.device for piece in batch["image"].addressable_shards] == jax.devices()
    placed = next(jaxaug.prefetch([batch], sharding=sharding))
    assert np.array_equal(np.asarray(placed["image"]).reshape(8, 8, 8, 3), batch["image"])
    assert placed["image"].sharding == placed["label"].sharding


@pytest.mark.parametrize("damage", ["cut", "table"])
def test_a_broken_file_is_named_or_skipped(jpegs, damage):
    data = (path := jpegs / "class0/0.jpg").read_bytes()
    table = data.index(b"\xff\xc4") + 5  # no header's check looks into it, so DALI meets it
    path.write_bytes(data[:3000] if damage == "cut" else data[:table] + b"\xff" + data[table + 1 :])
    with pytest.raises(InputError, match=r"class0/0\.jpg"):
        load(jpegs, decoder="dali")
    for count in (None, 4):
        options = {"size": 128, "on_error": "skip"}
        assert_alike(*(load(jpegs, count, decoder=name, **options) for name in ("dali", "cpu")))
    assert len(joined(load(jpegs, decoder="dali", on_error="skip"), "label")) == 20


def test_what_it_cannot_do_is_named(jpegs):
    with pytest.raises(InputError, match="cannot do crop='fixed', channels=1, views"):
        load(jpegs, 1, decoder="dali", crop="fixed", channels=1, views=[{"count": 2}])
    items = [{"image": np.zeros((9, 9, 3), np.uint8), "mask": np.eye(9, dtype=np.uint8)}]
    with pytest.raises(InputError, match="cannot do boxes or masks"):
        load(items, 1, decoder="dali")
    with pytest.raises(InputError, match=r"no tf\.data"):
        _ = jaxaug.data.load(jpegs, batch_size=4, size=8, training=True, decoder="dali").dataset


@pytest.mark.slow
def test_the_trainer_takes_it(jpegs, tmp_path):
    from jaxaug.train.config import load_config
    from jaxaug.train.train import train

    settings = ["data.decoder=dali", "train.steps=2"]
    train(load_config(tiny_config(jpegs), settings), tmp_path / "run")
    assert metrics(tmp_path / "run", "val_top1")[-1]["val_count"] == 21
