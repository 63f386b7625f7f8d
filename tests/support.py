"""Helpers that several test modules share."""

import io
import itertools
import json
import shutil
import socket
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"needs ../shared/data/{name}")
    return path


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def difference(a, b):
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, np.float64) - np.asarray(b, np.float64))


def share_within(a, b, levels):
    return float(np.mean(difference(a, b) <= levels))


def assert_matches(kind, ours, reference):
    """The project's tolerances against Pillow, by the kind of op."""
    if kind == "warp":
        assert np.mean(difference(ours, reference).max(axis=-1) <= 2) >= 0.98
    else:
        assert difference(ours, reference).max() <= {"exact": 0, "blend": 1}[kind]


def assert_share(hits, share):
    """The share of true values is within 4 sigma of `share`."""
    hits = np.asarray(hits)
    assert abs(hits.mean() - share) <= 4 * np.sqrt(share * (1 - share) / hits.size)


def equations(jaxpr):
    """Every equation of a jaxpr, and of those nested in it."""
    for equation in jaxpr.eqns:
        yield equation
        for value in equation.params.values():
            for inner in value if isinstance(value, tuple | list) else [value]:
                inner = getattr(inner, "jaxpr", inner)
                if hasattr(inner, "eqns"):
                    yield from equations(inner)


def draws(transform, count=20_000):
    """`count` draws of a transform, as NumPy arrays with a leading axis."""
    import jax

    keys = jax.random.split(jax.random.key(0), count)
    return jax.device_get(jax.jit(jax.vmap(transform._params_for))(keys))


def encoded(pixels, kind="PNG", **options):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()


def tagged(number, size=(20, 24)):
    """A picture with its number in the red channel, and gradients in the others."""
    rows, columns = np.indices(size)
    red = np.full(size, number)
    return np.uint8(np.stack([red, rows * 255 // size[0], columns * 255 // size[1]], axis=-1))


def tags(batches):
    return [int(image[0, 0, 0]) for batch in batches for image in batch["image"]]


def write_folder(root, count=37, classes=3):
    """Image n has the label n * classes // count, so the files are sorted by class."""
    for number in range(count):
        path = root / f"class{number * classes // count}" / f"{number:03}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded(tagged(number)))
    return root


def write_records(path, examples):
    """TFRecords made by TensorFlow itself, from dicts of lists."""
    from jaxaug.data.batching.tf_setup import tf

    def feature(values):
        if values and isinstance(values[0], bytes):
            return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))
        if values and isinstance(values[0], float):
            return tf.train.Feature(float_list=tf.train.FloatList(value=values))
        return tf.train.Feature(int64_list=tf.train.Int64List(value=values))

    with tf.io.TFRecordWriter(str(path)) as writer:
        for example in examples:
            features = tf.train.Features(feature={k: feature(v) for k, v in example.items()})
            writer.write(tf.train.Example(features=features).SerializeToString())
    return path


def stored(out, name):
    """A feature of every record, as TensorFlow's own reader sees it."""
    from jaxaug.data.batching.tf_setup import tf

    records = tf.data.TFRecordDataset(sorted(map(str, out.glob("*.tfrecord"))))
    features = [tf.train.Example.FromString(r.numpy()).features.feature[name] for r in records]
    return [(f.bytes_list.value or f.int64_list.value)[0] for f in features]


def write_tfds(data_dir, name, counts, classes, kind="tfrecord"):
    """A prepared TFDS data set, with `counts` examples by split. Image n has label n % classes."""
    import tensorflow_datasets as tfds
    from array_record.python.array_record_module import ArrayRecordWriter

    from jaxaug.data.batching.tf_setup import tf

    folder, short = data_dir / name / "5.1.0", name.split("/")[0]
    folder.mkdir(parents=True)
    features = tfds.features.FeaturesDict(
        {"image": tfds.features.Image(), "label": tfds.features.ClassLabel(num_classes=classes)}
    )
    splits = []
    for split, count in counts.items():
        shards = np.array_split(np.arange(count), 2)
        for i, numbers in enumerate(shards):
            path = str(folder / f"{short}-{split}.{kind}-{i:05}-of-00002")
            plain = kind == "tfrecord"
            writer = (
                tf.io.TFRecordWriter(path) if plain else ArrayRecordWriter(path, "group_size:1")
            )
            for n in numbers:
                writer.write(features.serialize_example({"image": tagged(n), "label": n % classes}))
            writer.close()
        splits.append(tfds.core.SplitInfo(split, list(map(len, shards)), num_bytes=0))
    tfds.folder_dataset.write_metadata(
        data_dir=str(folder), features=features, split_infos=splits, check_data=False
    )
    return folder


def load(source, count=None, **options):
    """The first `count` training batches or, with no count, all evaluation batches."""
    import jaxaug

    options = {"batch_size": 8, "size": 8, "training": count is not None, **options}
    return list(itertools.islice(jaxaug.data.load(source, **options), count))


def joined(batches, name):
    """A field of all batches, without evaluation's padding."""
    return np.concatenate([batch[name][batch.get("valid", slice(None))] for batch in batches])


def assert_same(first, second):
    for a, b in zip(first, second, strict=True):
        assert a.keys() == b.keys()
        assert all(np.array_equal(a[name], b[name]) for name in a)


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def tiny_config(folder, model="own_code:linen"):
    """Writes a config beside `folder` that trains on it in moments, and returns its path."""
    path, val = folder.parent / "tiny.yaml", folder.with_name(f"{folder.name}-val")
    if folder.is_dir() and not val.exists():  # the same files in both splits would be refused
        shutil.copytree(folder, val, symlinks=True)
    config = {
        "data": {"train": str(folder), "val": str(val), "size": 8},
        "augment": ["brightness"],
        "model": {"name": model},
        "optimizer": {"learning_rate": 0.05, "schedule": "constant"},
        "train": {"steps": 10, "batch_size": 8, "log_every": 1, "eval_every": 5},
    }
    path.write_text(json.dumps(config))
    return path


def metrics(workdir, having):
    lines = map(json.loads, (workdir / "metrics.jsonl").read_text().splitlines())
    return [line for line in lines if having in line]


def saved(workdir):
    return sorted(int(p.name) for p in workdir.glob("checkpoints/*") if p.name.isdigit())


def last_logged(workdir):
    """The step of the last whole line, which a running process may be adding to."""
    path = workdir / "metrics.jsonl"
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return json.loads(lines[-1])["step"] if lines else 0


def only_line(process):
    """A failure is one line. Gloo, in some versions of JAX, adds lines of its own."""
    [line] = [x for x in process.stderr.splitlines() if x and "Gloo" not in x[:8]]
    return line


def same_weights(first, second):
    import jax

    import jaxaug

    runs = [jaxaug.train.load_run(workdir, "last", allow_code=True) for workdir in (first, second)]
    equal = jax.tree.map(np.array_equal, runs[0].weights, runs[1].weights)
    return runs[0].step == runs[1].step and jax.tree.all(equal)


def said(caplog):
    """The warnings that jaxaug has logged, which are then forgotten."""
    messages = [record.getMessage() for record in caplog.records if record.name == "jaxaug"]
    caplog.clear()
    return messages


def whole(source, size=32, **options):
    """The class names, and every field of every example of a small source, uncropped."""
    import jaxaug

    options = {"batch_size": 16, "training": False, "crop": "letterbox", **options}
    loader = jaxaug.data.load(source, size=size, **options)
    batches = list(loader)
    return loader.class_names, {name: joined(batches, name) for name in batches[0]}


def boxes_of(fields):
    pairs = zip(fields["boxes"], fields["box_valid"], strict=True)
    return [boxes[valid].round().tolist() for boxes, valid in pairs]


def touch_images(root, *names, pixels=None, **options):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        image = Image.fromarray(tagged(0, (32, 32)) if pixels is None else pixels)
        image.save(root / name, **options)
    return root


def small_coco():
    """Two images of 32x32, a.png and sub/b.png. The first has a duck and a swan."""
    duck = {"id": 71, "image_id": 51, "category_id": 2, "bbox": [4, 8, 16, 20], "iscrowd": 0}
    duck |= {"segmentation": [[4, 8, 20, 8, 20, 28, 4, 28]], "keypoints": [6, 10, 2, 9, 9, 1]}
    swan = {"id": 72, "image_id": 51, "category_id": 10, "bbox": [1, 0, 1, 4], "area": 4}
    swan |= {"segmentation": {"size": [32, 32], "counts": [32, 4, 988]}, "keypoints": [0] * 6}
    names = {51: "a.png", 52: "sub/b.png"}
    return {
        "images": [{"id": i, "file_name": x, "width": 32, "height": 32} for i, x in names.items()],
        "categories": [{"id": 2, "name": "duck"}, {"id": 10, "name": "swan"}],
        "annotations": [duck, swan],
    }


def placements(sizes, size=(224, 224), **options):
    """The training crop that the loader gives each (height, width), as windows of (N, 4)."""
    from jaxaug.data import order
    from jaxaug.data.batching.job_table import NOT_STORED, JobTable, Tables
    from jaxaug.data.crops import Output
    from jaxaug.data.native.jobs import SIZE
    from jaxaug.data.options import LoaderOptions

    tables = Tables([Output(size, LoaderOptions(**options), True)])
    sheet = JobTable(tables, [np.empty(0)], order.uniforms(0, np.arange(len(sizes))))
    sheet.jobs["kind"], (sheet.jobs["height"], sheet.jobs["width"]) = SIZE, np.transpose(sizes)
    sheet._run(NOT_STORED)
    return sheet._placements[:, 0, :4]


def windows_of(picture, windows, size=None, **options):
    """What the compiled code makes of those windows of a file or pixels. None if it leaves one."""
    from jaxaug.data.batching.job_table import JobTable, Tables
    from jaxaug.data.crops import Output
    from jaxaug.data.options import LoaderOptions

    checked, results = LoaderOptions(crop="distorted_box", fallback="whole", **options), []
    for window in windows:
        tables = Tables([Output(size or tuple(window[2:]), checked, True)])
        out, tables.distorted = np.empty((1, *tables.outputs[0].size, 3), np.uint8), []
        sheet = JobTable(tables, [out], np.zeros((1, 1, 22)))
        sheet._placements[0, 0, :4] = window
        results.append(out[0] if sheet._resize({0: picture})[0] else None)
    return results


def needs_newer_jax(reason):
    """For what jax 0.5, which only jaxaug-slim takes, cannot do or show."""
    old = metadata.version("jax").startswith(("0.5.", "0.6."))
    return pytest.mark.skipif(old, reason=f"in jax 0.5, {reason}")


COUNTS_GATHERS = needs_newer_jax("a lowered program holds the code of every platform")


def shard_map(work, *, check_vma=True, **options):
    """`jax.shard_map`, which jax 0.5 has under another name."""
    import jax

    if hasattr(jax, "shard_map"):
        return jax.shard_map(work, check_vma=check_vma, **options)
    from jax.experimental.shard_map import shard_map

    return shard_map(work, check_rep=False, **options)


def set_mesh(mesh):
    import jax

    return (getattr(jax, "set_mesh", None) or jax.sharding.use_mesh)(mesh)
