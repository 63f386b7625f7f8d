"""Turns positions of the global order into cropped examples, a chunk at a time."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxaug.data import annotations, order, resize
from jaxaug.data.crops import Cropper, NextUniform, Placement
from jaxaug.data.decode import (
    Job,
    check_pixels,
    decode_any,
    decode_example,
    decode_jpeg,
    decode_pngs,
)
from jaxaug.data.headers import plain_header
from jaxaug.data.sources.base import BrokenImage, Example, Gone, Layout, Source
from jaxaug.errors import InputError

_SUBSTITUTES = 100
# The Python work for a group of files of about this size is done before any of them is decoded,
# since decoding evicts the interpreter from the processor's cache.
_GROUP_BYTES = 2 << 20
_DECODED_BYTES = 32 << 20  # at most this much, and one image, waits to be resized in each thread

Chunk = dict[str, np.ndarray]
Problem = tuple[str, str]
"""A broken example's name, and the reason."""


class _Waiting(NamedTuple):
    row: int
    job: Job
    placed: Placement


@dataclasses.dataclass(frozen=True)
class Assembler:
    """Safe to call from many threads: what it gives depends on the positions alone."""

    source: Source
    read: Callable[[int], Example]
    cropper: Cropper
    seed: int
    members: np.ndarray
    training_order: order.TrainingOrder | None

    def layout(self) -> Layout:
        options = self.cropper.options
        fields: Layout = {"image": ((*self.cropper.size, options.channels), np.uint8)}
        if self.source.has_labels:
            fields["label"] = self.source.label_form
        fields |= annotations.layout(self.source, self.cropper.size) | dict(self.source.fields)
        if options.with_index:
            fields["index"] = ((), np.int32)
        if self.training_order is None:
            fields["valid"] = ((), np.bool_)
        return fields

    def __call__(self, chunk: Chunk, positions: np.ndarray) -> list[Problem]:
        """Writes the examples at `positions` all over `chunk`. Returns those it skipped."""
        if self.training_order is None:
            indices = self.members[positions[positions < len(self.members)]]
            _blank(chunk, slice(len(indices), None))
        else:
            indices = self.training_order[positions]
        wanted = dict(enumerate(indices.tolist()))
        problems: list[Problem] = []
        for attempt in range(_SUBSTITUTES):
            broken = self._fill(chunk, wanted, order.uniforms(self.seed, positions))
            for row, error in sorted(broken.items()):
                name, reason = self.source.name(wanted[row]), str(error)
                if self.cropper.options.on_error == "raise" and not isinstance(error, Gone):
                    raise error.fatal(name)
                problems.append((name, reason))
                _blank(chunk, row, wanted[row])
            if not broken or self.training_order is None:
                return problems
            substitute = self.training_order.substitute
            wanted = {row: substitute(int(positions[row]), attempt) for row in broken}
        raise InputError(
            f"{_SUBSTITUTES} images in a row are broken; the last is {name}: {reason}."
        )

    def _fill(
        self, chunk: Chunk, wanted: dict[int, int], rngs: list[NextUniform]
    ) -> dict[int, BrokenImage]:
        """Puts the `wanted` example in each row. Returns, by row, why any is broken."""
        broken: dict[int, BrokenImage] = {}
        pngs: list[_Waiting] = []
        png_bytes = 0
        for examples in self._groups(wanted, broken):
            planned = {}
            for row, example in examples.items():
                try:
                    planned[row] = self._plan(chunk, row, wanted[row], example, rngs[row])
                except BrokenImage as error:
                    broken[row] = _bare(error)
            for row, (work, placed) in planned.items():
                if isinstance(work, np.ndarray):
                    self._paste(chunk, row, work, placed)
                elif work and work.header.height_at:
                    broken |= self._finish(chunk, row, work, placed, decode_jpeg(work))
                elif work:
                    pngs.append(_Waiting(row, work, placed))
                    png_bytes += placed.window.height * placed.window.width * 3
                    if png_bytes > _DECODED_BYTES:
                        broken |= self._finish_pngs(chunk, pngs)
                        pngs, png_bytes = [], 0
        return broken | self._finish_pngs(chunk, pngs)

    def _groups(
        self, wanted: dict[int, int], broken: dict[int, BrokenImage]
    ) -> Iterator[dict[int, Example]]:
        """The examples by row, a few at a time. Adds those that cannot be read to `broken`."""
        group, size = {}, 0
        for row, index in wanted.items():
            try:
                group[row] = example = self.read(index)
            except BrokenImage as error:
                broken[row] = _bare(error)
                continue
            size += len(example.image) if isinstance(example.image, bytes) else example.image.size
            if size > _GROUP_BYTES:
                yield group
                group, size = {}, 0
        yield group

    def _plan(
        self, chunk: Chunk, row: int, index: int, example: Example, rng: NextUniform
    ) -> tuple[Job | np.ndarray | None, Placement]:
        """Writes an example's targets. Returns what is left to decode or resize, and where to."""
        options, data = self.cropper.options, example.image
        header = plain_header(data, options.exif) if isinstance(data, bytes) else None
        if isinstance(data, bytes) and not header:
            data = decode_example(self.source, index, example, options)
        height, width = header[:2] if header else data.shape[:2]  # type: ignore[union-attr]
        check_pixels(height, width, options)
        example = self.source.fitted(index, example, height, width)
        placed = self.cropper(height, width, rng)
        if "label" in chunk:
            chunk["label"][row] = example.label
        if "valid" in chunk:
            chunk["valid"][row] = True
        if "index" in chunk:
            chunk["index"][row] = index
        for name, value in example.fields.items():
            chunk[name][row] = value
        if "boxes" in chunk or "mask" in chunk:
            fields = annotations.on_crop(example, (height, width), placed, self.cropper.size)
            for name in fields.keys() & chunk.keys():
                chunk[name][row] = 0
                chunk[name][row, : len(fields[name])] = fields[name]
        if isinstance(data, bytes):
            assert header
            return Job(data, header, placed.window), placed
        if data is example.image:
            return placed.window.of(data), placed
        # What Pillow has decoded may be too large to keep.
        self._paste(chunk, row, placed.window.of(data), placed)
        return None, placed

    def _finish_pngs(self, chunk: Chunk, waiting: Sequence[_Waiting]) -> dict[int, BrokenImage]:
        broken: dict[int, BrokenImage] = {}
        for one, pixels in zip(waiting, decode_pngs([w.job for w in waiting]), strict=True):
            broken |= self._finish(chunk, *one, pixels)
        return broken

    def _finish(
        self, chunk: Chunk, row: int, job: Job, placed: Placement, pixels: np.ndarray | None
    ) -> dict[int, BrokenImage]:
        """Pastes `pixels`. Where the quick decoder gave none, Pillow decodes the file."""
        try:
            if pixels is None:
                pixels = placed.window.of(decode_any(job.data, self.cropper.options))
        except BrokenImage as error:
            return {row: _bare(error)}
        self._paste(chunk, row, pixels, placed)
        return {}

    def _paste(self, chunk: Chunk, row: int, pixels: np.ndarray, placed: Placement) -> None:
        options, out = self.cropper.options, chunk["image"][row]
        resize.paste(
            pixels, placed.target, out, options.interpolation, options.fill, options.antialias
        )


def _bare(error: BrokenImage) -> BrokenImage:
    """A copy without the traceback, whose frames would keep the batch's memory in use."""
    bare = type(error)(str(error))
    bare.__cause__ = error.__cause__
    return bare


def _blank(chunk: Chunk, rows: int | slice, index: int = -1) -> None:
    for name, values in chunk.items():
        values[rows] = index if name == "index" else "" if values.dtype == object else 0
