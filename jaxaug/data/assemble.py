"""Turns positions of the global order into cropped examples, a chunk at a time."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxaug.data import annotations, order, resize
from jaxaug.data.crops import Cropper, Cut, Dice
from jaxaug.data.decode import Job, check_pixels, decode_any, decode_jpeg, decode_pngs
from jaxaug.data.headers import plain_header
from jaxaug.data.sources.base import BrokenImage, Example, Source
from jaxaug.errors import InputError

_SUBSTITUTES = 100
_GROUP_BYTES = 2 << 20  # are read, planned, then drawn: pixels push Python out of the cache
_DECODED_BYTES = 32 << 20  # at most this much, and one image, waits to be resized in each thread

Chunk = dict[str, np.ndarray]
Problem = tuple[str, str]
"""A broken example's name, and the reason."""


class _Waiting(NamedTuple):
    slot: int
    job: Job
    cut: Cut


@dataclasses.dataclass(frozen=True)
class Assembler:
    """Safe to call from many threads: what it gives depends on the positions alone."""

    source: Source
    read: Callable[[int], Example]
    cropper: Cropper
    seed: int
    members: np.ndarray
    training_order: order.TrainingOrder | None

    def layout(self) -> annotations.Layout:
        fields: annotations.Layout = {"image": ((*self.cropper.size, 3), np.uint8)}
        if self.source.has_labels:
            fields["label"] = ((), np.int32)
        fields |= annotations.layout(self.source, self.cropper.size)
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
            broken = self._fill(chunk, wanted, order.dice(self.seed, positions))
            for slot, reason in sorted(broken.items()):
                name = self.source.name(wanted[slot])
                if self.cropper.options.on_error == "raise":
                    raise BrokenImage(reason).fatal(name)
                problems.append((name, reason))
                _blank(chunk, slot)
            if not broken or self.training_order is None:
                return problems
            substitute = self.training_order.substitute
            wanted = {slot: substitute(int(positions[slot]), attempt) for slot in broken}
        raise InputError(
            f"{_SUBSTITUTES} images in a row are broken; the last is {name}: {reason}."
        )

    def _fill(self, chunk: Chunk, wanted: dict[int, int], dice: list[Dice]) -> dict[int, str]:
        """Puts the `wanted` example in each slot. Returns, by slot, why any is broken."""
        broken: dict[int, str] = {}
        pngs: list[_Waiting] = []
        png_bytes = 0
        for examples in self._groups(wanted, broken):
            planned = {}
            for slot, example in examples.items():
                try:
                    planned[slot] = self._plan(chunk, slot, example, dice[slot])
                except BrokenImage as error:
                    broken[slot] = str(error)
            for slot, (work, cut) in planned.items():
                if isinstance(work, np.ndarray):
                    self._draw(chunk, slot, work, cut)
                elif work and work.header.height_at:
                    broken |= self._finish(chunk, slot, work, cut, decode_jpeg(work))
                elif work:
                    pngs.append(_Waiting(slot, work, cut))
                    png_bytes += cut.window.height * cut.window.width * 3
                    if png_bytes > _DECODED_BYTES:
                        broken |= self._finish_pngs(chunk, pngs)
                        pngs, png_bytes = [], 0
        return broken | self._finish_pngs(chunk, pngs)

    def _groups(
        self, wanted: dict[int, int], broken: dict[int, str]
    ) -> Iterator[dict[int, Example]]:
        """The examples by slot, a few at a time. Adds those that cannot be read to `broken`."""
        group, size = {}, 0
        for slot, index in wanted.items():
            try:
                group[slot] = example = self.read(index)
            except BrokenImage as error:
                broken[slot] = str(error)
                continue
            size += len(example.image) if isinstance(example.image, bytes) else example.image.size
            if size > _GROUP_BYTES:
                yield group
                group, size = {}, 0
        yield group

    def _plan(
        self, chunk: Chunk, slot: int, example: Example, dice: Dice
    ) -> tuple[Job | np.ndarray | None, Cut]:
        """Writes an example's targets. Returns what is left to decode or to draw, and the cut."""
        options, data = self.cropper.options, example.image
        header = plain_header(data, options.exif) if isinstance(data, bytes) else None
        if isinstance(data, bytes) and not header:
            data = decode_any(data, options)
        height, width = header[:2] if header else data.shape[:2]  # type: ignore[union-attr]
        check_pixels(height, width, options)
        example.check_size(height, width)
        cut = self.cropper(height, width, dice)
        if "label" in chunk:
            chunk["label"][slot] = example.label
        if "valid" in chunk:
            chunk["valid"][slot] = True
        if "boxes" in chunk:
            fields = annotations.on_crop(example, (height, width), cut, self.cropper.size)
            for name, values in fields.items():
                chunk[name][slot] = 0
                chunk[name][slot, : len(values)] = values
        if isinstance(data, bytes):
            assert header
            return Job(data, header, cut.window), cut
        if data is example.image:
            return cut.window.of(data), cut
        # What Pillow has decoded may be too large to keep.
        self._draw(chunk, slot, cut.window.of(data), cut)
        return None, cut

    def _finish_pngs(self, chunk: Chunk, waiting: Sequence[_Waiting]) -> dict[int, str]:
        broken: dict[int, str] = {}
        for one, pixels in zip(waiting, decode_pngs([w.job for w in waiting]), strict=True):
            broken |= self._finish(chunk, *one, pixels)
        return broken

    def _finish(
        self, chunk: Chunk, slot: int, job: Job, cut: Cut, pixels: np.ndarray | None
    ) -> dict[int, str]:
        """Draws `pixels`. Where the quick decoder gave none, Pillow has the last word."""
        try:
            if pixels is None:
                pixels = cut.window.of(decode_any(job.data, self.cropper.options))
        except BrokenImage as error:
            return {slot: str(error)}
        self._draw(chunk, slot, pixels, cut)
        return {}

    def _draw(self, chunk: Chunk, slot: int, pixels: np.ndarray, cut: Cut) -> None:
        options = self.cropper.options
        resize.draw(pixels, cut.target, chunk["image"][slot], options.interpolation, options.fill)


def _blank(chunk: Chunk, slots: int | slice) -> None:
    for values in chunk.values():
        values[slots] = 0
