"""How a source becomes batches: which examples, in what order, and at which size."""

import contextlib
import dataclasses
import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from jaxaug._util.progress import progress
from jaxaug.data import crops, order
from jaxaug.data.batching import keep_pixels
from jaxaug.data.batching.assemble import Assembler
from jaxaug.data.batching.read_ahead import ReadAhead
from jaxaug.data.batching.tf_data import BatchStream
from jaxaug.data.example import BrokenImage, Form
from jaxaug.data.options import LoaderOptions, SizedOptions, Stage, stages_of, usable_cores
from jaxaug.data.order import Part
from jaxaug.data.sources.source import UNKNOWN, Reading, Source
from jaxaug.data.storage.snapshots import kept_in_memory
from jaxaug.errors import InputError


class Plan(NamedTuple):
    """The arguments of `load`, checked."""

    options: SizedOptions
    training: bool
    seed: int
    batch_size: int
    shard_index: int
    shard_count: int
    dtype: Any
    held_out: np.ndarray | None = None
    """The examples that `val_fraction` chose when a run began, in place of a new choice."""

    def members(self, source: Source) -> np.ndarray:
        """The indices of this split's examples."""
        options, everything = self.options, np.arange(len(source), dtype=np.int32)
        if not options.val_fraction:
            return everything
        if self.held_out is not None:
            return np.delete(everything, self.held_out) if self.training else self.held_out
        ids = source.file_ids()
        ids = everything if ids is None else ids
        rest, held_out = order.split_by_file(ids, options.val_fraction, options.split_seed)
        if not len(held_out):
            raise InputError(
                f"Every example is the file {source.name(0)}, so val_fraction has none to hold out."
            )
        return rest if self.training else held_out

    def assembler(self, source: Source) -> Assembler:
        options, block, shuffled = self.options, self.options.read_block, None
        lanes = math.ceil(min(order.LANES, self.batch_size) / self.shard_count)
        any_order = self.training and options.shuffle
        reading = Reading(options, any_order, block, 2 * lanes + 8, options.with_origin)
        source = source.reader(reading)
        members = self.members(source)
        if self.training:
            shares = _weights_of(source, members, options), _parts_of(source, members, options)
            shuffled = order.TrainingOrder(members, self.seed, self.batch_size, options, *shares)
        read = kept_in_memory(source.read) if options.cache else source.read
        outputs = crops.outputs_of(options, stages_of(options.size)[-1].size, self.training)
        pixel: Form = (options.channels,), np.uint8
        pixel = keep_pixels.pixel_form(source, options) if options.keep_pixels else pixel
        threads = options.threads or usable_cores()
        extent = None if options.cache else source.extent  # or what is kept would be fetched again
        ahead = ReadAhead(read, extent, threads) if source.is_remote else None
        return Assembler(source, read, outputs, pixel, self.seed, members, shuffled, ahead)

    def streams(self, last: Assembler) -> dict[int, BatchStream]:
        """One for each size, by its first step."""
        stages, streams = stages_of(self.options.size), {}
        share = self.batch_size // self.shard_count
        kind: type[BatchStream] = BatchStream
        if self.options.decoder == "dali":
            from jaxaug.data.batching.dali import DaliStream  # an optional package

            kind = DaliStream
        for stage in stages if self.training else [Stage(size=stages[-1].size)]:
            by_epoch = math.ceil(round((stage.epoch or 0) * len(last.members) / self.batch_size, 6))
            outputs = crops.outputs_of(self.options, stage.size, self.training)
            assembler = dataclasses.replace(last, outputs=outputs)
            stream = kind(assembler, self.batch_size, share, self.shard_index, self.dtype)
            streams[stage.step or by_epoch] = stream
        return streams


def check_order_options(options: LoaderOptions, training: bool) -> None:
    draws = training and (options.sampling is not None or options.repeats > 1)
    if draws and options.read_block:
        raise InputError("read_block reads each example once, so it takes no sampling or repeats.")
    if draws and not options.shuffle:
        raise InputError("sampling and repeats choose examples at random, so they need shuffle.")
    if options.split_seed and not options.val_fraction:
        raise InputError("split_seed chooses the examples of val_fraction, which is not set.")


def _weights_of(source: Source, members: np.ndarray, options: LoaderOptions) -> np.ndarray | None:
    """For each of `members`, the examples that training may use."""
    if options.sampling is None:
        return None
    if options.sampling == "balanced":
        _, classes, counts = np.unique(labels := _labels(source)[members], False, True, True)
        weights = (labels >= 0) / counts[classes]
    elif len(options.sampling) == len(source):
        weights = np.array(options.sampling)[members]
    else:
        raise InputError(
            f"sampling has {len(options.sampling)} weights, but needs one for each of the "
            f"source's {len(source)} examples."
        )
    if not weights.any():
        raise InputError("sampling gives every example a weight of 0.")
    return weights


def _parts_of(source: Source, members: np.ndarray, options: LoaderOptions) -> list[Part]:
    """Of a mixture with weights."""
    if source.shares and (options.sampling is not None or not options.shuffle):
        raise InputError("A Mixture's weights choose the order: leave out sampling and shuffle.")
    parts = []
    for own, weight in source.shares:
        first, end = members.searchsorted([own.start, own.stop])
        if weight and first == end:
            raise InputError(f"val_fraction leaves no training image beside {source.name(own[0])}.")
        parts += [Part(members[first:end], Fraction(weight))] if weight else []
    return parts


def _labels(source: Source) -> np.ndarray:
    """-1 for an example that is too broken to have one."""
    if not source.has_labels or source.label_type != "class":
        raise InputError("sampling='balanced' needs one class for each image. Give weights.")
    labels = source.label_codes().copy()
    unknown = np.flatnonzero(labels == UNKNOWN).tolist()
    with progress("Reading labels", len(unknown), "images") as advance:
        for index in unknown:
            with contextlib.suppress(BrokenImage):
                labels[index] = source.read(index).label
            advance()
    return labels
