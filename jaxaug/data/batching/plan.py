"""How a source becomes batches: which examples, in what order, and at which size."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from jaxaug.data import crops, order
from jaxaug.data.batching import keep_pixels
from jaxaug.data.batching.assemble import Assembler
from jaxaug.data.batching.tf_data import BatchStream
from jaxaug.data.options import SizedOptions, Stage, stages_of
from jaxaug.data.sampling import parts_of, weights_of
from jaxaug.data.sources.source import Reading, Source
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
        source = source.reader(Reading(options, any_order, block, blocks_kept=2 * lanes + 8))
        members = self.members(source)
        if self.training:
            shuffled = order.TrainingOrder(
                members,
                self.seed,
                self.batch_size,
                block,
                options.shuffle,
                weights_of(source, members, options),
                options.repeats,
                parts_of(source, members, options),
            )
        return Assembler(
            source,
            kept_in_memory(source.read) if options.cache else source.read,
            crops.outputs_of(options, stages_of(options.size)[-1].size, self.training),
            keep_pixels.pixel_form(source, options)
            if options.keep_pixels
            else ((options.channels,), np.uint8),
            self.seed,
            members,
            shuffled,
        )

    def streams(self, last: Assembler) -> dict[int, BatchStream]:
        """One for each size, by its first step."""
        stages, streams = stages_of(self.options.size), {}
        share = self.batch_size // self.shard_count
        for stage in stages if self.training else [Stage(size=stages[-1].size)]:
            by_epoch = math.ceil(round((stage.epoch or 0) * len(last.members) / self.batch_size, 6))
            outputs = crops.outputs_of(self.options, stage.size, self.training)
            assembler = dataclasses.replace(last, outputs=outputs)
            stream = BatchStream(assembler, self.batch_size, share, self.shard_index, self.dtype)
            streams[stage.step or by_epoch] = stream
        return streams
