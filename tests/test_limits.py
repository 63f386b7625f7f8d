"""Each limit of docs/limits.md, at it and past it."""

import tarfile

import numpy as np
import pytest
from support import ROOT, touch_images

import jaxaug
from jaxaug import InputError
from jaxaug._util import limits
from jaxaug.config.config_file import read_config
from jaxaug.data.storage import filesystem
from jaxaug.train.config import load_config


def entry(name, option):
    return f"augment=[{{type: {name}, {option}: %d}}]"


@pytest.mark.parametrize(
    ("change", "most", "named"),
    [
        ("data.size=[1, %d]", limits.SIDE, "data.size"),
        ("data.size=%d", 2**14, "data.size"),
        ("data.eval_size=%d", 2**14, "data.eval_size"),
        ("data.padding=%d", limits.SIDE, "data.padding"),
        ("data.aspect=[1, %d]", limits.ASPECT, "data.aspect"),
        ("data.max_boxes=%d", limits.BOXES, "data.max_boxes"),
        ("data.num_classes=%d", limits.CLASSES, "data.num_classes"),
        ("data.threads=%d", limits.THREADS, "data.threads"),
        ("data.prefetch=%d", limits.BATCHES_AHEAD, "data.prefetch"),
        ("data.read_block=%d", limits.BATCH_SIZE, "data.read_block"),
        ("train.batch_size=%d", limits.BATCH_SIZE, "train.batch_size"),
        ("train.steps=%d", limits.STEPS, "train.steps"),
        ("optimizer.warmup_steps=%d", limits.STEPS, "warmup_steps"),
        (entry("RandAugment", "num_ops"), limits.ROUNDS, "num_ops"),
        (entry("RandomLayers", "augmentations_per_image"), limits.ROUNDS, "per_image"),
        (entry("AugMix", "mixture_width"), limits.ROUNDS, "mixture_width"),
        (entry("AugMix", "chain_depth"), limits.ROUNDS, "chain_depth"),
        (entry("MixUp", "num_classes"), limits.CLASSES, "num_classes"),
        (entry("Resize", "height"), 2**14, "Resize's size"),
        (entry("Pad", "padding"), limits.SIDE, "padding"),
        (entry("Blur", "size"), limits.WINDOW, "size must be .* to 1023"),
        (entry("GaussianBlur", "sigma"), limits.WINDOW // 6, "sigmas"),
        (entry("MotionBlur", "size"), limits.STREAK, "size"),
        (entry("CoarseDropout", "holes"), limits.HOLES, "holes"),
        (entry("RandomZoomOut", "keep_size: true, side_range"), limits.ZOOM, "side_range"),
        ("data.views=[{count: %d}]", limits.VIEWS, "data.views"),
        ("data.frames=%d", limits.FRAMES, "data.frames"),
        (entry("CLAHE", "tiles"), limits.TILES, "tiles"),
    ],
)
def test_a_number(change, most, named):
    load_config("quickstart", [change % most])
    for past in (most + 1, 10**30):
        with pytest.raises(InputError, match=named if past < 10**30 else None) as refusal:
            load_config("quickstart", [change % past])
        assert len(str(refusal.value)) < 250


def test_a_batchs_bytes(folder):
    def load(count):
        return jaxaug.data.load(folder, batch_size=count, size=1024, training=True)

    most = limits.BATCH_BYTES // (3 * 1024**2 + 4)
    assert load(most).steps_per_epoch == 1
    with pytest.raises(InputError, match="over the limit of 16 GiB"):
        load(most + 1)
    with pytest.raises(InputError, match="batch_size must be"):
        load(10**9)


def test_the_channels_of_kept_pixels():
    def load(count):
        image = np.zeros((5, 5, count), np.uint8)
        return jaxaug.data.load([image], batch_size=1, size=5, training=True, keep_pixels=True)

    assert next(iter(load(limits.CHANNELS)))["image"].shape[-1] == limits.CHANNELS
    with pytest.raises(InputError, match="4097 channels"):
        load(limits.CHANNELS + 1)


def test_the_sizes_of_a_schedule():
    stages = [{"step": step, "size": 8} for step in range(limits.SIZES + 1)]
    load_config("quickstart", [f"data.size={stages[:-1]}"])
    with pytest.raises(InputError, match=r"data\.size: a schedule has at most 16"):
        load_config("quickstart", [f"data.size={stages}"])


def aliases(count, width):
    """Each list holds the one before it, `width` times."""
    lists = (f"a{n + 1}: &a{n + 1} [{f'*a{n},' * width}]" for n in range(count))
    return "\n".join(["a0: &a0 x", *lists])


@pytest.mark.parametrize(
    ("text", "most", "far", "message"),
    [
        (lambda n: "a: " + "[" * n + "]" * n, limits.CONFIG_DEPTH - 1, 2000, "nested over"),
        (lambda n: aliases(n, 1), limits.CONFIG_DEPTH - 1, 2000, "nested over"),
        (lambda n: aliases(n, 9), 5, 30, "aliases, written out"),
        (lambda n: "a: 1\n#".ljust(n), limits.CONFIG_CHARACTERS, 10**7, "characters"),
    ],
)
def test_a_configs_text(tmp_path, text, most, far, message):
    (path := tmp_path / "c.yaml").write_text(text(most))
    assert read_config(path)
    for past in (most + 1, far):
        path.write_text(text(past))
        with pytest.raises(InputError, match=rf"c\.yaml.*{message}"):
            read_config(path)


def test_files_that_extend_each_other(tmp_path):
    for n in range(limits.CONFIG_DEPTH + 2):
        (tmp_path / f"{n}.yaml").write_text(f"extends: {n - 1}.yaml" if n else "seed: 1")
    assert read_config(tmp_path / f"{n - 1}.yaml") == {"seed": 1}
    with pytest.raises(InputError, match="extends more than"):
        read_config(tmp_path / f"{n}.yaml")


def test_the_length_of_the_augment_list():
    load_config("quickstart", [f"augment=[{'flipX,' * limits.TRANSFORMS}]"])
    nested = f"augment=[{{type: OneOf, transforms: [{'flipX,' * limits.TRANSFORMS}]}}]"
    with pytest.raises(InputError, match="257 transforms"):
        load_config("quickstart", [nested])


def test_odd_yaml_is_one_short_line(tmp_path):
    path = tmp_path / "c.yaml"
    for text, message in [
        ("augment: &a [*a]", r"line 1: the alias \*a holds itself"),
        ("seed: 2024-13-45", "seed: .*'2024-13-45'"),
        ("seed: !!int x", "not valid YAML"),
        (f"seed: [{'[1, 2, 3],' * 999}]", "seed: "),
        ("".join(f"k{n}: 1\n" for n in range(99)), "And 96 more"),
    ]:
        path.write_text(text)
        with pytest.raises(InputError, match=message) as refusal:
            load_config(path)
        assert len(str(refusal.value)) < 700
    assert load_config("quickstart", ["data.train=2024-02-30"]).data.train == "2024-02-30"


def test_the_docs_state_every_limit():
    text = (ROOT / "docs/limits.md").read_text()
    for name in filter(str.isupper, dir(limits)):
        value = getattr(limits, name)
        assert (
            f" {value:,}" in text or f" {value >> 30} GiB" in text or f" {value >> 20} MiB" in text
        ), name


def test_the_limits_of_the_users_own_data(tmp_path, monkeypatch):
    def loads(source, **options):
        return jaxaug.data.load(source, batch_size=1, size=2, training=True, **options)

    image = np.zeros((2, 2), np.uint8)
    assert loads([image], repeats=limits.REPEATS)
    at, past = ([{"image": image, "x": np.zeros(limits.FIELD_VALUES + n, bool)}] for n in (0, 1))
    assert loads(at, fields=["x"])
    with pytest.raises(InputError, match="not 1 to"):
        loads(past, fields=["x"])
    assert len(filesystem.matching(f"a{{1..{limits.SHARDS}}}")) == limits.SHARDS
    with pytest.raises(InputError, match="names over"):
        loads(f"a{{0..{limits.SHARDS}}}.tar")

    def tar_of(kinds):
        with tarfile.open(tmp_path / f"{kinds}.tar", "w") as tar:
            for ending in ("png", *range(1, kinds)):
                tar.addfile(tarfile.TarInfo(f"a.{ending}"))
        return tmp_path / f"{kinds}.tar"

    assert loads(tar_of(limits.TAR_KINDS), fields=[])
    with pytest.raises(InputError, match="endings"):
        loads(tar_of(limits.TAR_KINDS + 1))
    (touch_images(tmp_path / "voc", "a.png") / "a.xml").write_text(text := "<annotation/>")
    monkeypatch.setattr(limits, "LABEL_FILE_BYTES", len(text))
    assert loads(tmp_path / "voc")
    monkeypatch.setattr(limits, "LABEL_FILE_BYTES", len(text) - 1)
    with pytest.raises(InputError, match=r"a\.xml is over the limit"):
        loads(tmp_path / "voc")
