"""`load`: a source and its options become a tf.data pipeline of batches."""

import contextlib
import functools
import hashlib
import itertools
import json
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from jaxaug import limits
from jaxaug.data import crops, order
from jaxaug.data.batches import NOTES, BatchStream
from jaxaug.data.options import Crop, Interpolation, LabelType, SizedOptions
from jaxaug.data.plan import Plan
from jaxaug.data.sampling import check_order_options
from jaxaug.data.sources.base import BrokenImage, Source
from jaxaug.data.sources.opening import open_source, title_of
from jaxaug.data.tf_setup import tf
from jaxaug.errors import BrokenFile, InputError, InputTypeError, check_count, warn

_WARNINGS = 3  # of skipped files


def load(
    source: Any,
    *,
    batch_size: int,
    size: int | tuple[int, int] | Sequence[Mapping[str, Any]],
    training: bool,
    seed: int = 0,
    start_step: int = 0,
    shard_index: int | None = None,
    shard_count: int | None = None,
    class_names: Sequence[str] | None = None,
    dtype: Any = "uint8",
    crop: Crop | None = None,
    area: tuple[float, float] = (0.08, 1.0),
    aspect: tuple[float, float] = (3 / 4, 4 / 3),
    min_object_covered: float = 0.1,
    max_attempts: int = 10,
    fallback: Literal["center", "whole"] = "center",
    crop_fraction: float = 0.875,
    crop_first: bool = False,
    padding: int = 0,
    fill: int = 0,
    interpolation: Interpolation = "bilinear",
    antialias: bool = True,
    channels: Literal[1, 3] = 3,
    views: Sequence[Mapping[str, Any]] | None = None,
    frames: int | None = None,
    frame_stride: int = 1,
    shuffle: bool = True,
    sampling: Literal["balanced"] | Sequence[float] | np.ndarray | None = None,
    repeats: int = 1,
    with_index: bool = False,
    val_fraction: float | None = None,
    split_seed: int = 0,
    num_classes: int | None = None,
    flat: bool = False,
    class_order: Literal["text", "number"] | None = None,
    label_offset: int = 0,
    root: str | os.PathLike[str] | None = None,
    path_column: str | None = None,
    label_column: str | Sequence[str] | None = None,
    label_type: LabelType | None = None,
    label_separator: str | None = None,
    fields: Sequence[str] | None = None,
    split: str | None = None,
    image_feature: str | None = None,
    label_feature: str | None = None,
    box_feature: str = "image/object/bbox",
    box_label_feature: str = "image/object/class/label",
    box_columns: Sequence[str] | None = None,
    box_format: Literal["xyxy", "xywh", "cxcywh"] | None = None,
    box_units: Literal["pixels", "fractions"] = "pixels",
    box_origin: Literal[0, 1] | None = None,
    max_boxes: int | None = None,
    masks: bool = False,
    mask_root: str | os.PathLike[str] | None = None,
    mask_suffix: str = "",
    mask_feature: str | None = None,
    keypoints: bool = False,
    data_dir: str | os.PathLike[str] | None = None,
    download: bool = False,
    exif: bool = True,
    background: int | tuple[int, int, int] | None = (255, 255, 255),
    pixel_range: tuple[float, float] | None = None,
    keep_pixels: bool = False,
    draft: bool = False,
    max_pixels: int = 500_000_000,
    on_error: Literal["raise", "skip"] = "raise",
    threads: int | None = None,
    prefetch: int = 2,
    read_block: int | None = None,
    cache: bool = False,
    **options: Any,
) -> "Loader":
    """Opens one split of a data set.

    Args:
        source: a folder with a sub-folder for each class; a glob of images, TFRecords, Parquet or
            tar files; a list file; COCO's JSON, YOLO's data.yaml or a Pascal VOC folder; a packed
            folder; "tfds:NAME/SPLIT"; a dict of arrays; or anything with `__len__` and
            `__getitem__`, which several threads call at once.
        batch_size: the global one. Each shard gets an equal share of every batch.
        size: of the output, as (height, width) or one number. Or a schedule, such as
            `[{"size": 160}, {"epoch": 70, "size": 192}]`, which may count by "step" instead.
            Evaluation takes its last size.
        training: shuffles, crops at random and repeats without end; else one pass in order.
        seed: with the step, it fixes every batch.
        start_step: the first batch. Nothing before it is read.
        shard_index: which share of each batch this is. By default, this JAX process's index.
        shard_count: how many shares there are. By default, the number of JAX processes.
        class_names: the classes in label order. A validation split has by default those of the
            training split beside it, as val/ has those of train/. Give any other training's.
        dtype: of the images: uint8, which leaves them as they are, or a float dtype, which does
            not scale them.
        crop: by default "random_resized" in training and "resize_center" in evaluation, or
            "letterbox" for a source with boxes or masks. Also "random_clamped" (BYOL's),
            "distorted_box", "fixed" (no resampling) and "stretch".
        area: (lowest, highest) of a random crop's share of the image.
        aspect: (lowest, highest) of a random crop's width over its height.
        min_object_covered: for "distorted_box": a box with a smaller share of the image, 0 to 1,
            is drawn again, whatever `area` says.
        max_attempts: for "distorted_box": how often a box is drawn.
        fallback: for "distorted_box", when no box fits: "center" as in evaluation, or "whole".
        crop_fraction: for "resize_center": the share of the short side that is kept.
        crop_first: for "resize_center": cuts whole pixels and then resizes, as Flax's example does.
        padding: for "fixed" in training: the pixels added on each side before the crop.
        fill: the level, 0 to 255, of padding and of a letterbox's bars.
        interpolation: "bilinear" or "bicubic", as Pillow's, or "area", as TensorFlow's.
        antialias: False shrinks without smoothing, as `tf.image.resize` does by default. It has no
            effect on "area".
        channels: 3, or 1 for the luma.
        views: cuts several crops from each photo, which come as the tuple "views" in place of
            "image". Each entry is a dict with a "count", and any "size", "crop", "area", "aspect"
            or "interpolation" of its own. Boxes and masks come as tuples too.
        frames: for a source of clips: how many frames each "video" has. By default all.
        frame_stride: the distance between those frames in the source's clip.
        shuffle: False keeps the source's order in training.
        sampling: in training, draws examples with replacement: "balanced" for each class equally
            often, or a weight for each example of the source.
        repeats: in training, each image comes this often in a batch, each time with its own crop.
        with_index: adds "index", each example's number in the source, for `Loader.name`.
        val_fraction: the share of the source, 0 to 1, that `training=False` gives, and that
            `training=True` leaves out.
        split_seed: chooses that share.
        num_classes: for TFRecords and lists with numbers as labels, so that those are checked.
        flat: takes a folder that has images directly in it as one class.
        class_order: how class names are sorted: as "text", so that 10 is before 2, or by the
            "number"s in them. By default as numbers if all are whole numbers, and else as text.
        label_offset: is subtracted from each stored label: 1 for labels that count from 1.
        root: the folder that the paths in a list or a COCO file start from.
        path_column: the name in a list's header of the column of paths.
        label_column: likewise, of the column of labels; or several, for "multi" and "float".
        label_type: what the labels are: a "class", several ("multi"), numbers ("float"), "text",
            or "none". "boxes" is for a list with a row for each box. A list's default is "class".
        label_separator: for "multi" in a list: what stands between the labels in a cell.
        fields: the other columns to pass on. By default none of a list, and all of other tables.
        split: of a YOLO or VOC set, or of a table with a column of splits. By default "train" or
            "val", as `training` says. "all" takes every row of a table.
        image_feature: the name of the image in a TFRecord, a TFDS set, a table or an item.
        label_feature: likewise, of the label.
        box_feature: in a TFRecord, the prefix of the boxes' xmin, ymin, xmax and ymax.
        box_label_feature: in a TFRecord, the name of the boxes' labels.
        box_columns: in a list, the four columns of a box, or the one that has all four numbers.
        box_format: of the boxes in a list or an item: "xyxy", "xywh" or "cxcywh". COCO, VOC and
            YOLO files have their own by default.
        box_units: of those boxes: "pixels", or "fractions" of the sides.
        box_origin: the number of the first pixel: by default 1 in VOC's files, and 0 in a list.
        max_boxes: how many rows each image's boxes are padded to. By default 100.
        masks: from COCO, adds "mask".
        mask_root: a folder that has each image's mask under the same name. Adds "mask".
        mask_suffix: what a mask's name has after its image's, such as "_mask".
        mask_feature: the name of the mask in a table or an item, if not "mask".
        keypoints: from COCO or YOLO, adds "keypoints" and "keypoint_visible".
        data_dir: where TFDS keeps its data sets.
        download: lets TFDS download a data set that it lacks.
        exif: turns each photo as its EXIF orientation says.
        background: the colour behind transparent pixels, as (red, green, blue) or one level of
            0 to 255. None drops the alpha channel and keeps the colours under it.
        pixel_range: (black, white) of images with 16-bit, 32-bit or float pixels, such as
            (0, 4095). By default whole numbers keep the top 8 of 16 bits.
        keep_pixels: gives images with their own channels and dtype, such as uint16 or float32.
        draft: decodes a JPEG at a half, a quarter or an eighth of its size where the crop then is
            still twice the output. That is quicker, and moves pixels a little.
        max_pixels: an image with more is refused from its header.
        on_error: for a broken file, "raise", or "skip" to list it in `Loader.skipped`.
        threads: how many decode. By default the usable cores. It changes no byte.
        prefetch: how many batches are kept ready.
        read_block: for shards in a bucket: how many neighbouring examples to read at once.
        cache: keeps the encoded bytes in memory.
        **options: any other name is refused, with the nearest one of these.

    Example:
        >>> loader = jaxaug.data.load("imagenet/train", batch_size=4, size=224, training=True)
        >>> next(iter(loader))["image"].shape
        (4, 224, 224, 3)
    """
    given = {name: value for name, value in locals().items() if name in SizedOptions.model_fields}
    checked = SizedOptions.parse(given | options, "jaxaug.data.load")
    check_count("batch_size", batch_size, 1, limits.BATCH_SIZE)
    check_count("seed", seed, 0, 2**63 - 1)
    check_count("start_step", start_step, 0, limits.STEPS)
    shard_index, shard_count = _shard(shard_index, shard_count, batch_size)
    for output in crops.outputs_of(checked, (1, 1), training):
        if not training and output.crop in crops.RANDOM:
            raise InputError(f"crop={output.crop!r} is random, so it is for training only.")
    if training:
        check_order_options(checked)
    usual_split = "train" if training or checked.val_fraction else "val"
    opened = source
    if not isinstance(source, Source):
        opened = open_source(source, checked.with_usual_split(usual_split), class_names)
    centred = checked.model_dump(include={"crop_fraction", "crop_first"}, exclude_defaults=True)
    if opened.has_targets and not (training or checked.crop or centred):
        checked = checked.model_copy(update={"crop": "letterbox"})  # a crop would lose objects
    if checked.read_block:
        lanes = math.ceil(min(order.LANES, batch_size) / shard_count)
        opened.read_in_blocks(checked.read_block, kept=2 * lanes + 8)

    if checked.val_fraction and round(len(opened) * checked.val_fraction) in (0, len(opened)):
        raise InputError(
            f"val_fraction={checked.val_fraction} of the {len(opened)} images in "
            f"{title_of(source)} leaves one split empty."
        )
    plan = Plan(
        checked, training, int(seed), int(batch_size), shard_index, shard_count, _tf_dtype(dtype)
    )
    return Loader(opened, plan, start_step)


class Loader:
    """What `load` gives. It yields dicts of NumPy arrays, and each pass starts at `start_step`.

    Attributes:
        class_names: in label order, or the names of a float label's numbers. None where they are
            not known, as for TFRecords that were given no classes.
        flip_pairs: the keypoints that trade places in a mirror, from YOLO's `flip_idx` or from
            COCO's names. Give them to `jaxaug.Targets`.
        num_examples: in the split, over all shards.
        has_labels: whether a batch has a "label".
        label_type: what that is: "class", "multi", "float" or "text"; or "none".
        steps_per_epoch: whole batches in training, at least 1; all batches in evaluation, where
            `len(loader)` gives it too.
        start_step: may be set anew between iterations.
        skipped: with `on_error="skip"`, the reason for each broken file met so far, by its name.

    Example:
        >>> loader = jaxaug.data.load("imagenet/val", batch_size=4, size=32, training=False)
        >>> sum(int(batch["valid"].sum()) for batch in loader) == loader.num_examples
        True
    """

    def __init__(self, source: Source, plan: Plan, start_step: int) -> None:
        self._source, self._plan, self._assembler = source, plan, plan.assembler(source)
        self.class_names = source.class_names
        self.flip_pairs = list(source.flip_pairs)
        self.has_labels = source.has_labels
        self.label_type = source.label_type if source.has_labels else "none"
        self.num_examples = len(self._assembler.members)
        self.skipped: dict[str, str] = {}
        self.steps_per_epoch = math.ceil(self.num_examples / plan.batch_size)
        if plan.training:
            self.steps_per_epoch = max(1, self.num_examples // plan.batch_size)
        self._streams = plan.streams(self._assembler)
        self.start_step = start_step

    def __len__(self) -> int:
        if self._plan.training:
            raise InputTypeError("A training loader has no end. An epoch is its steps_per_epoch.")
        return max(0, self.steps_per_epoch - self.start_step)

    def __bool__(self) -> bool:
        return True

    def name(self, index: int) -> str:
        """What a person needs to find an example: its path, or its file and its place in that.

        Args:
            index: a value of a batch's "index".
        """
        return self._source.name(int(check_count("index", index, 0, len(self._source) - 1)))

    def fingerprint(self) -> str:
        """A digest of the size and of 16 examples, to know a data set wherever it lies."""
        members, digest = self._assembler.members, hashlib.sha256(str(self.num_examples).encode())
        for index in members[np.linspace(0, len(members) - 1, 16).astype(int)].tolist():
            with contextlib.suppress(BrokenImage):
                example = self._source.read(index)
                digest.update(bytes(example.image) + str(example.label).encode())
        return digest.hexdigest()[:16]

    def _parts(self) -> list[tuple[BatchStream, range]]:
        """The steps that each size still has. Only the last may have none."""
        end = 2**48 if self._plan.training else self.steps_per_epoch  # as good as endless
        firsts = [max(first, self.start_step) for first in self._streams]
        steps = itertools.starmap(range, itertools.pairwise([*firsts, end]))
        parts = list(zip(self._streams.values(), steps, strict=True))
        return [part for part in parts[:-1] if part[1]] + parts[-1:]

    def _blank(self, step: int) -> dict[str, np.ndarray]:
        return self._streams[max(first for first in self._streams if first <= step)].blank()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for stream, steps in self._parts():
            for batch in stream.dataset(steps).as_numpy_iterator():
                self._take_notes(stream, batch.pop(NOTES))
                for name in stream.texts:
                    texts = [text.decode(errors="surrogatepass") for text in batch[name]]
                    batch[name] = np.array(texts, object)
                yield batch

    @property
    def dataset(self) -> Any:
        """The same batches as a `tf.data.Dataset`. An error comes as one of TensorFlow's."""

        def part(stream: BatchStream, steps: range) -> Any:
            take = functools.partial(self._take_notes, stream)

            @tf.autograph.experimental.do_not_convert
            def without_notes(batch: dict[str, Any]) -> dict[str, Any]:
                with tf.control_dependencies([tf.numpy_function(take, [batch.pop(NOTES)], [])]):
                    return tf.nest.map_structure(tf.identity, batch)

            return stream.dataset(steps).map(without_notes)

        return functools.reduce(tf.data.Dataset.concatenate, itertools.starmap(part, self._parts()))

    def _take_notes(self, stream: BatchStream, text: bytes) -> None:
        notes = json.loads(text)
        if isinstance(notes, str):
            raise InputError(notes)
        if isinstance(notes, dict):
            raise BrokenFile(**notes) from stream.causes.get(notes["name"])
        for name, reason in notes:
            if name not in self.skipped and len(self.skipped) < _WARNINGS:
                last = len(self.skipped) == _WARNINGS - 1
                more = " Any more are only listed: in loader.skipped, or a run's skipped.json."
                warn(f"Skipped {name}: {reason}.{more * last}")
            self.skipped[name] = reason


def _shard(index: int | None, count: int | None, batch_size: int) -> tuple[int, int]:
    if index is None and count is None:
        import jax  # only here: asking for the process starts JAX's backend

        index, count = jax.process_index(), jax.process_count()
    if index is None or count is None:
        raise InputError("Give both shard_index and shard_count, or neither.")
    check_count("shard_count", count, 1)
    check_count("shard_index", index, 0, count - 1)
    if batch_size % count:
        raise InputError(f"batch_size {batch_size} is not a multiple of the {count} shards.")
    return index, count


def _tf_dtype(dtype: Any) -> Any:
    try:
        checked = tf.as_dtype(np.dtype(dtype))
    except TypeError:
        checked = None
    if checked is None or not (checked == tf.uint8 or checked.is_floating):
        raise InputTypeError(f"dtype must be uint8 or a float dtype, got {dtype!r}.")
    return checked
