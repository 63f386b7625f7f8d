"""`load`: a source and its options become a tf.data pipeline of batches."""

import contextlib
import functools
import hashlib
import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from jaxaug._util import limits
from jaxaug.data import crops
from jaxaug.data.batching.plan import Plan, check_order_options
from jaxaug.data.batching.tf_data import NOTES, BatchStream
from jaxaug.data.batching.tf_setup import tf
from jaxaug.data.example import BrokenImage
from jaxaug.data.options import Crop, Interpolation, SizedOptions
from jaxaug.data.sources.kinds import open_source, source_options, with_source_options
from jaxaug.data.sources.source import Source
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
    with_origin: bool = False,
    val_fraction: float | None = None,
    split_seed: int = 0,
    exif: bool | None = None,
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
    decoder: Literal["cpu", "dali"] = "cpu",
    **options: Any,
) -> "Loader":
    """Opens one split of a data set, and gives a loader of its batches.

    Args:
        source: A source, such as `ImageFolder(...)`, `Coco(...)` or `Mixture(...)`. Or a path, a
            glob or a data set of your own, which picks its class.
        **options: The options of the class that `source` picks, such as `root` or `class_names`.
            Any that it cannot follow is refused.

    Batches:
        batch_size: The global batch size. Each shard gets an equal part of every batch.
        size: The output's (height, width), or one number for both. Or a schedule, such as
            `[{"size": 160}, {"epoch": 70, "size": 192}]`, which may count by "step" instead.
            Evaluation takes its last size.
        training: True shuffles, crops at random and repeats without end. False makes one pass.
        dtype: The images' dtype. uint8 leaves them as they are. A float dtype does not scale them.
        channels: 3 for RGB, or 1 for grey.
        with_index: Adds "index", each example's number in the source, for `Loader.name`.
        with_origin: Adds "original_size" and "placement", with which `to_original` undoes the
            crop. A COCO file also gives "image_id".
        frames: For a source of clips, how many frames each "video" has. By default all.
        frame_stride: The distance between those frames in the source's clip.

    Order:
        seed: The seed and the step fix every batch.
        start_step: The step of the first batch. Nothing before it is read.
        shard_index: Which part of each batch this is. By default, this JAX process's index.
        shard_count: How many parts there are. By default, the number of JAX processes.
        shuffle: False keeps the source's order in training.
        sampling: In training, draws examples with replacement: "balanced" for each class equally
            often, or a weight for each example of the source.
        repeats: In training, each image comes this often in a batch, each time with its own crop.
        val_fraction: The share of the source, 0 to 1, that `training=False` gives, and that
            `training=True` leaves out.
        split_seed: The seed that chooses the examples of `val_fraction`.

    Crop:
        crop: By default "random_resized" in training and "resize_center" in evaluation, or
            "letterbox" for a source with boxes, masks or other fields on the image. Also
            "random_clamped" (BYOL's), "distorted_box", "fixed" (no resampling) and "stretch". An
            option below that the crop does not take is refused.
        area: For random crops, the (lowest, highest) share of the image's area.
        aspect: For random crops, the (lowest, highest) width over height.
        min_object_covered: For "distorted_box", a box with a smaller share of the image, 0 to 1,
            is drawn again, whatever `area` says.
        max_attempts: For "distorted_box", how often a box is drawn.
        fallback: For "distorted_box", when no box fits: "center" as in evaluation, or "whole".
        crop_fraction: For "resize_center", the share of the short side that is kept.
        crop_first: For "resize_center", cuts whole pixels and then resizes, as Flax's example does.
        padding: For "fixed" in training, the pixels added on each side before the crop.
        fill: For "fixed" and "letterbox", the level of the padding or the bars, 0 to 255.
        interpolation: "bilinear" or "bicubic", as Pillow's, or "area", as TensorFlow's.
        antialias: False shrinks without smoothing, as `tf.image.resize` does by default. "area"
            is the same either way.
        views: Cuts several crops from each photo, which come as the tuple "views" in place of
            "image". Each entry is a dict with a "count", and any "size", "crop", "area", "aspect"
            or "interpolation" of its own. Boxes and masks come as tuples too.

    Decoding:
        exif: By default, each photo is turned as its EXIF orientation says, and False leaves it
            as it is stored. A turned photo with boxes or a mask is given the way up that their
            size shows. If no size shows it, set True for ones drawn on the upright photo, or False.
        background: The colour behind transparent pixels, as (red, green, blue) or one level of
            0 to 255. None drops the alpha channel and keeps the colours under it.
        pixel_range: The (black, white) of images with 16-bit, 32-bit or float pixels, such as
            (0, 4095). Other values are clipped. By default, a source must fill 0..255 or 0..65535.
        keep_pixels: Gives images with their own channels and dtype, such as uint16 or float32.
        draft: Decodes a JPEG at a half, a quarter or an eighth of its size, if the crop is then
            still twice the output. That is quicker, and changes the pixels a little.
        max_pixels: An image with more pixels is refused before it is decoded.
        on_error: What a broken file does: "raise" an error, or "skip" it into `Loader.skipped`.

    Speed:
        threads: How many threads decode, by default one a core. It does not affect the output.
        prefetch: How many batches are kept ready.
        read_block: For shards in a bucket, how many neighbouring examples to read at once.
        cache: Keeps the files' bytes in memory.
        decoder: "dali" has NVIDIA DALI decode and resize the JPEGs, on the GPUs if there are any.
            "image" is then a JAX array on this process's devices.

    Example:
        >>> loader = jaxaug.data.load("imagenet/train", batch_size=4, size=224, training=True)
        >>> next(iter(loader))["image"].shape
        (4, 224, 224, 3)
    """
    given = {name: value for name, value in locals().items() if name in SizedOptions.model_fields}
    checked = with_source_options(SizedOptions).parse(given | options, "jaxaug.data.load")
    check_count("batch_size", batch_size, 1, limits.BATCH_SIZE)
    check_count("seed", seed, 0, 2**63 - 1)
    check_count("start_step", start_step, 0, limits.STEPS)
    shard = _shard(shard_index, shard_count, batch_size)
    check_order_options(checked, training)
    usual_split = "train" if training or checked.val_fraction else "val"
    opened = open_source(source, source_options(checked), usual_split)
    opened.findings.enforce(checked.on_error)
    checked = crops.with_default_crop(checked, training, opened.has_targets)
    crops.check_crops(checked, training)
    if checked.val_fraction and round(len(opened) * checked.val_fraction) in (0, len(opened)):
        raise InputError(
            f"val_fraction={checked.val_fraction} of the {len(opened)} images in "
            f"{opened.title} leaves one split empty."
        )
    plan = Plan(checked, training, int(seed), int(batch_size), *shard, _tf_dtype(dtype))
    return Loader(opened, plan, start_step)


class Loader:
    """What `load` gives. It yields dicts of NumPy arrays, and each pass starts at `start_step`.

    Attributes:
        source: The source that it reads.
        indices: The numbers of this split's examples in that source.
        options: The keywords of `load`, after checking.
        class_names: The classes in label order, or the names of a float label's numbers. None if
            the source does not name them, as TFRecords do not.
        category_ids: COCO's id for each label, or None for a source that has no such ids.
        flip_pairs: The keypoints that trade places in a mirror image, for `jaxaug.Targets`.
        num_examples: How many examples the split has, over all shards.
        has_labels: Whether a batch has a "label".
        label_type: The kind of label: "class", "multi", "float", "text" or "none".
        steps_per_epoch: The number of whole batches in training, and of all batches in evaluation.
        start_step: The step of the first batch. It may be changed between passes.
        skipped: With `on_error="skip"`, the reason for each broken file met so far, by its name.

    Example:
        >>> loader = jaxaug.data.load("imagenet/val", batch_size=4, size=32, training=False)
        >>> sum(int(batch["valid"].sum()) for batch in loader) == loader.num_examples
        True
    """

    def __init__(self, source: Source, plan: Plan, start_step: int) -> None:
        self._plan, assembler = plan, plan.assembler(source)
        self.source, self.indices, self.options = assembler.source, assembler.members, plan.options
        self.training = plan.training
        self.class_names, self.has_labels = source.class_names, source.has_labels
        self.flip_pairs, self.category_ids = list(source.flip_pairs), source.category_ids
        self.label_type = source.label_type if source.has_labels else "none"
        self.num_examples = len(self.indices)
        self.skipped: dict[str, str] = {}
        self.steps_per_epoch = math.ceil(self.num_examples / plan.batch_size)
        if plan.training:
            self.steps_per_epoch = max(1, self.num_examples // plan.batch_size)
        self._streams = plan.streams(assembler)
        self.start_step = start_step

    def __len__(self) -> int:
        if self.training:
            raise InputTypeError("A training loader has no end. An epoch is its steps_per_epoch.")
        return max(0, self.steps_per_epoch - self.start_step)

    def __bool__(self) -> bool:
        return True

    def name(self, index: int) -> str:
        """What a person needs to find an example: its path, or its file and its place in that.

        Args:
            index: a value of a batch's "index".
        """
        return self.source.name(int(check_count("index", index, 0, len(self.source) - 1)))

    def fingerprint(self) -> str:
        """A digest of the size and of 16 examples, to know a data set wherever it lies."""
        members, digest = self.indices, hashlib.sha256(str(self.num_examples).encode())
        for index in members[np.linspace(0, len(members) - 1, 16).astype(int)].tolist():
            with contextlib.suppress(BrokenImage):
                example = self.source.read(index)
                digest.update(bytes(example.image) + str(example.label).encode())
        return digest.hexdigest()[:16]

    def with_split(self, source: Source, held_out: np.ndarray) -> "Loader":
        """The same loader over `source`, where `val_fraction` takes the indices `held_out`."""
        if source is self.source and not self.options.val_fraction:
            return self
        return Loader(source, self._plan._replace(held_out=held_out), 0)

    def _parts(self) -> list[tuple[BatchStream, range]]:
        """The steps that each size still has. Only the last may have none."""
        end = 2**48 if self.training else self.steps_per_epoch  # as good as endless
        firsts = [max(first, self.start_step) for first in self._streams]
        steps = itertools.starmap(range, itertools.pairwise([*firsts, end]))
        parts = list(zip(self._streams.values(), steps, strict=True))
        return [part for part in parts[:-1] if part[1]] + parts[-1:]

    def blank(self, step: int) -> dict[str, np.ndarray]:
        """A batch of zeros, with the shapes of that step's."""
        return self._streams[max(first for first in self._streams if first <= step)].blank()

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for stream, steps in self._parts():
            for batch in stream.batches(steps):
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
