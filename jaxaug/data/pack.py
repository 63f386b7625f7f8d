"""`pack`: rewrites a source as TFRecord shards of images that are cheap to decode."""

import collections
import io
import os
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from PIL import Image
from pydantic import Field, NonNegativeInt, PositiveInt

from jaxaug._util import limits
from jaxaug._util.files import check_unused, new_folder, write_atomically
from jaxaug._util.progress import progress
from jaxaug.config.schema import Schema
from jaxaug.data import order
from jaxaug.data.decoding.exact import exact_file, with_tiles
from jaxaug.data.example import BrokenImage, Example
from jaxaug.data.options import ReadOptions
from jaxaug.data.sources.kinds import open_source, source_options, with_source_options
from jaxaug.data.sources.pack import origin
from jaxaug.data.sources.pack.extras import Extras
from jaxaug.data.sources.pack.source import FORMAT_VERSION, Manifest, Shard
from jaxaug.data.sources.source import Reading, Source
from jaxaug.data.sources.tfrecords import source as records
from jaxaug.data.sources.tfrecords.protobuf import serialize
from jaxaug.data.sources.tfrecords.record_files import HEAD, TAIL, checksum, index_text
from jaxaug.data.survey import labels_of, survey
from jaxaug.errors import InputError


class PackSettings(Schema):
    mode: Literal["exact", "raw", "jpg", "smart", "proportion"] | None = None
    max_resolution: PositiveInt | None = None
    jpeg_quality: Annotated[int, Field(ge=1, le=100)] | None = None
    smart_threshold: NonNegativeInt = 200_000
    jpeg_share: Annotated[float, Field(ge=0, le=1)] = 0.5
    shuffle: bool = False
    seed: NonNegativeInt = 0
    shard_bytes: PositiveInt = 256 << 20


class _Options(PackSettings, ReadOptions):
    def with_defaults(self) -> Self:
        """Detail is lost only where that was asked for."""
        lossy = [name for name in ("max_resolution", "jpeg_quality") if getattr(self, name)]
        mode = self.mode or ("jpg" if lossy else "exact")
        if mode == "exact" and lossy:
            raise InputError(f"mode='exact' keeps every pixel, so it takes no {lossy[0]}.")
        quality = None if mode == "exact" else self.jpeg_quality or 90
        return self.model_copy(update={"mode": mode, "jpeg_quality": quality})


def pack(source: Any, out: str | os.PathLike[str], **options: Any) -> Manifest:
    """Rewrites a source as shards that are quick to read, and gives their manifest.

    The work goes into a hidden folder beside `out`, which gets its name only when it is whole.

    Args:
        source: Anything that `load` takes.
        out: A new or empty folder.
        **options: The source's own options, `threads`, those of `load` for decoding, and these:
            mode: "exact", "jpg", "raw", "smart" or "proportion". By default "exact", which keeps
                every pixel, or "jpg" if `max_resolution` or `jpeg_quality` is given.
            max_resolution: shrinks each image until its longer side has this many pixels.
            jpeg_quality: where images are encoded again, 1 to 100; by default 90.
            smart_threshold: for "smart": JPEG above this many raw bytes; by default 200,000.
            jpeg_share: for "proportion": the share, 0 to 1, stored as JPEG; by default 0.5.
            shuffle: stores the images in random order, for `read_block`.
            seed: for `shuffle` and `jpeg_share`.
            shard_bytes: a shard ends once it is this long; by default 256 MiB.

    Example:
        >>> jaxaug.data.pack("imagenet/train", "packed", max_resolution=400).skipped
        {}
    """
    checked = with_source_options(_Options).parse(options, "pack").with_defaults()
    check_unused(out)
    opened = open_source(source, source_options(checked))
    opened.findings.enforce(checked.on_error)
    if checked.keep_pixels or opened.clip_lengths:
        raise InputError("A pack holds still images of 8-bit RGB: no clips, and no keep_pixels.")
    for name in [*opened.paired, *["instances"] * opened.has_instances]:
        raise InputError(f"A pack cannot hold {name!r}. Load the source itself.")
    if opened.keypoint_count and not opened.keypoints_per_box:
        raise InputError("A pack cannot hold 'keypoints' that belong to no box.")
    if opened.shares:
        raise InputError("A pack holds each example once, so it takes no Mixture with weights.")
    reading = Reading(checked, any_order=checked.shuffle, with_origin=True)
    with new_folder(out) as folder:
        return _write(opened.reader(reading), checked, folder)


def _write(source: Source, options: _Options, folder: Path) -> Manifest:
    skipped: dict[str, str] = {}
    counts, extras = collections.Counter[int](), Extras.of(source)
    origins = origin.Origin.of(source, bool(options.max_resolution), options.draft)

    def encode(index: int, example: Example, pixels: np.ndarray) -> tuple[bytes, list[int]]:
        features = _image_features(index, example, pixels, options)
        features |= _target_features(source, example)
        if origins:
            features[origin.FEATURE] = [origin.encode(example, pixels.shape[:2])]
        if extras:
            size = features[records.HEIGHT][0], features[records.WIDTH][0]
            features |= extras.features(example, (len(pixels), pixels.shape[1]), size)
        return serialize(features), labels_of(source, example)

    def payloads(advance: Callable[[], None]) -> Iterator[bytes]:
        longest, indices = options.max_resolution if options.draft else None, np.arange(len(source))
        if options.shuffle:
            indices = order.permutation(len(source), options.seed, 0, 5)
        for index, result in survey(source, indices, options, encode, longest):
            advance()
            if isinstance(result, InputError):
                raise result
            if not isinstance(result, BrokenImage):
                counts.update(result[1])
                yield result[0]
            elif options.on_error == "skip":
                skipped[source.name(index)] = str(result)
            else:
                raise result.fatal(source.name(index))

    with progress("Packing", len(source), "images") as advance:
        shards = write_shards(payloads(advance), folder, options.shard_bytes)
    if not shards:
        raise InputError(f"All {len(skipped)} images are broken. `jaxaug check` gives the reasons.")
    class_count = len(source.class_names or ()) or max(counts, default=-1) + 1
    if class_count > limits.CLASSES:
        raise InputError(f"The label {class_count - 1} makes over {limits.CLASSES} classes.")
    facts: dict[str, Any] = {"flip_pairs": source.flip_pairs} if source.flip_pairs else {}
    facts |= {"masks_show_classes": source.masks_show_classes} if source.has_masks else {}
    facts |= {"origin": origins.model_dump()} if origins else {}
    manifest = Manifest(
        format_version=FORMAT_VERSION if extras else 1,  # which every release reads
        num_examples=sum(shard.records for shard in shards),
        class_names=source.class_names,
        class_counts=[counts[label] for label in range(class_count)],
        max_boxes=source.max_boxes,
        shards=shards,
        skipped=skipped,
        settings=PackSettings.taken_from(options) | facts,
        extras=extras,
    )
    manifest.write(folder)
    return manifest


def write_shards(payloads: Iterator[bytes], folder: Path, shard_bytes: int) -> list[Shard]:
    shards: list[Shard] = []
    payload = next(payloads, None)
    while payload is not None:
        path, bounds = folder / f"shard-{len(shards):05}.tfrecord", [0]
        with path.open("wb") as file:
            while payload is not None and bounds[-1] < shard_bytes:
                length = struct.pack("<Q", len(payload))
                file.writelines((length, checksum(length), payload, checksum(payload)))
                bounds.append(bounds[-1] + HEAD + len(payload) + TAIL)
                payload = next(payloads, None)
            file.flush()
            os.fsync(file.fileno())
        write_atomically(path.with_suffix(".idx"), index_text(np.array(bounds)))
        shards.append(Shard(file=path.name, records=len(bounds) - 1, bytes=bounds[-1]))
    return shards


def _image_features(
    index: int, example: Example, pixels: np.ndarray, options: _Options
) -> dict[str, Any]:
    image = Image.fromarray(pixels)
    if options.max_resolution and max(image.size) > options.max_resolution:
        scale = options.max_resolution / max(image.size)
        width, height = (max(1, round(side * scale)) for side in image.size)
        image = image.resize((width, height), Image.Resampling.BICUBIC)
    if options.mode == "exact":
        file = exact_file(example, pixels, options.max_pixels)
    else:
        file = _jpeg_file(index, image, options)
    data, kind = (file[0], file[1].encode()) if file else (image.tobytes(), records.RAW)
    size = {records.HEIGHT: [image.height], records.WIDTH: [image.width]}
    return {records.IMAGE: [data], records.FORMAT: [kind], **size}


def _jpeg_file(index: int, image: Image.Image, settings: PackSettings) -> tuple[bytes, str] | None:
    """None for an image that stays raw."""
    compress = {
        "jpg": True,
        "smart": image.width * image.height * 3 > settings.smart_threshold,
        "proportion": order.generator(settings.seed, index, 6).random() < settings.jpeg_share,
    }.get(settings.mode or "")
    if not compress or max(image.size) > 65_500:  # the longest side that JPEG allows
        return None
    # With restart markers, only the tiles under a crop need be decoded.
    image.save(file := io.BytesIO(), "JPEG", quality=settings.jpeg_quality, restart_marker_blocks=1)
    # Optimised tables decode 8% quicker. Pillow's own `optimize` fails on a noisy image.
    return with_tiles(file.getvalue()) or file.getvalue(), "jpeg"


def _target_features(source: Source, example: Example) -> dict[str, Any]:
    has_class = source.has_labels and source.label_type == "class"
    features: dict[str, Any] = {records.LABEL: [example.label]} if has_class else {}
    if len(example.boxes):
        for corner, values in zip(records.CORNERS, example.boxes.clip(0, 1).T, strict=True):
            features[f"{records.BOX}/{corner}"] = values.tolist()
        features[records.BOX_LABEL] = example.box_labels.tolist()
    return features
