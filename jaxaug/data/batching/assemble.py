"""Turns positions of the global order into cropped examples, a chunk at a time."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jaxaug.data import order
from jaxaug.data.batching import clips, origin, paired_crops, targets
from jaxaug.data.batching.job_table import JobTable, Picture, Tables
from jaxaug.data.batching.read_ahead import ReadAhead
from jaxaug.data.crops import Output
from jaxaug.data.decoding.decode import Decoder, named
from jaxaug.data.example import NO_INSTANCE, TEXT, BrokenImage, Example, Form, Gone, Layout
from jaxaug.data.paired import in_field
from jaxaug.data.sources.source import Source
from jaxaug.errors import InputError

_SUBSTITUTES = 100
_READ_BYTES = 8 << 20  # of the examples that Python has read, this much waits to be decoded
OF_VIEW = "jaxaug/view/"
"""With `views`, a field of each is named by this, the view's number, a slash and its own name."""

Chunk = dict[str, np.ndarray]
Problem = tuple[str, str]
"""A broken example's name, and the reason."""


@dataclasses.dataclass(frozen=True)
class Assembler:
    """Safe to call from many threads: what it gives depends on the positions alone."""

    source: Source
    read: Callable[[int], Example]
    outputs: Sequence[Output]
    pixel: Form
    """The shape and dtype of one pixel."""
    seed: int
    members: np.ndarray
    training_order: order.TrainingOrder | None
    ahead: ReadAhead | None = None
    """For a source in a bucket."""

    @functools.cached_property
    def tables(self) -> Tables:
        outputs = paired_crops.on_grid(self.outputs, self.source.paired)
        return Tables(outputs, leaves_turned=self.source.has_targets)

    @functools.cached_property
    def _picture_tables(self) -> dict[str, Tables]:
        return {
            name: Tables(paired_crops.outputs_for(field, self.tables.outputs), leaves_turned=True)
            for name, field in self.source.paired.items()
            if field.kind == "images"
        }

    @functools.cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.source, self.tables.options)

    @functools.cached_property
    def _frames(self) -> int:
        """0 for still images."""
        return clips.length(self.source, self.tables.options)

    def layout(self) -> Layout:
        with_origin = self.tables.options.with_origin
        fields = origin.layout(self.source) if with_origin else {}
        for view, output in enumerate(self.outputs):
            shape = (*[self._frames] * (self._frames > 0), *output.size, *self.pixel[0])
            own = {"image": (shape, self.pixel[1])} | targets.layout(self.source, output.size)
            own |= paired_crops.layout(self.source.paired, output.size, self.pixel)
            own |= {"placement": origin.PLACEMENT_FORM} if with_origin else {}
            fields |= {self._name(name, view): form for name, form in own.items()}
        if self.source.has_labels:
            fields["label"] = self.source.label_form
        fields |= dict(self.source.fields)
        if self.tables.options.with_index:
            fields["index"] = ((), np.int32)
        if self.training_order is None:
            fields["valid"] = ((), np.bool_)
        return fields

    def pixel_fields(self) -> list[str]:
        return [each for name in ("image", *self._picture_tables) for each in self._names(name)]

    def _names(self, name: str) -> list[str]:
        return [self._name(name, view) for view in range(len(self.outputs))]

    def _name(self, name: str, view: int) -> str:
        if self.tables.options.views:
            return f"{OF_VIEW}{view}/{'views' if name == 'image' else name}"
        return "video" if name == "image" and self._frames else name

    def __call__(self, chunk: Chunk, positions: np.ndarray) -> list[Problem]:
        """Writes the examples at `positions` all over `chunk`. Returns those it skipped."""
        if self.training_order is None:
            positions = positions[positions < len(self.members)]
            self._blank(chunk, slice(len(positions), None))
            indices = self.members[positions]
        else:
            indices = self.training_order[positions]
        each = max(self._frames, 1)
        uniforms = order.uniforms(self.seed, positions, len(self.outputs))
        sheet = self._sheet(chunk, uniforms.repeat(each, 0) if each > 1 else uniforms)
        wanted = self._fill_from_disk(chunk, sheet, indices)
        problems: list[Problem] = []
        for attempt in range(_SUBSTITUTES):
            broken = self._fill(chunk, sheet, wanted, positions)
            for row, error in sorted(broken.items()):
                name, reason = self.source.name(wanted[row]), str(error)
                if self.tables.options.on_error == "raise" and not isinstance(error, Gone):
                    raise error.fatal(name)
                problems.append((name, reason))
                self._blank(chunk, row, wanted[row])
            if not broken or self.training_order is None:
                return problems
            substitute = self.training_order.substitute
            wanted = {row: substitute(int(positions[row]), attempt) for row in broken}
        raise InputError(f"{_SUBSTITUTES} images in a row are broken, up to {name}: {reason}.")

    def _sheet(self, chunk: Chunk, uniforms: np.ndarray) -> JobTable:
        arrays = [chunk[name].reshape(-1, *chunk[name].shape[-3:]) for name in self._names("image")]
        return JobTable(self.tables, arrays, uniforms)

    def _fill_from_disk(self, chunk: Chunk, sheet: JobTable, indices: np.ndarray) -> dict[int, int]:
        """Does the usual examples with no Python for each. Returns the others' indices, by row."""
        options, source = self.tables.options, self.source
        if options.cache or options.keep_pixels or not (stored := source.stored(indices)):
            return dict(enumerate(indices.tolist()))
        done, labels = sheet.fill_from_disk(stored, lambda row: source.name(indices[row])), None
        if source.has_labels:
            labels = source.stored_labels(indices, sheet.jobs["label"])
            done &= labels >= 0
        _set_identity(chunk, slice(len(indices)), indices, labels)
        if options.with_origin:
            self._write_origin(chunk, slice(len(indices)), *sheet.geometry(slice(None)))
        return {row: int(indices[row]) for row in np.flatnonzero(~done).tolist()}

    def _fill(
        self, chunk: Chunk, sheet: JobTable, wanted: dict[int, int], positions: np.ndarray
    ) -> dict[int, BrokenImage]:
        """Puts the `wanted` example in each row. Returns, by row, why any is broken."""
        broken: dict[int, BrokenImage] = {}
        each = max(self._frames, 1)
        for examples, pictures in self._groups(wanted, positions, broken):

            def decode(slot: int, examples: dict = examples, given: dict = pictures) -> np.ndarray:
                example = examples[slot // each]._replace(image=given[slot])
                return self._decoder(wanted[slot // each], example)

            with self.ahead.decoding.at(positions[0]) if self.ahead else contextlib.nullcontext():
                errors = sheet.fill(pictures, decode)
            for slot, error in sorted(errors.items()):
                broken.setdefault(slot // each, error)
            if self.source.paired:
                sound = {row: x for row, x in examples.items() if row not in broken}
                broken |= self._fill_paired(chunk, sheet, sound, wanted)
            for row in examples.keys() - broken.keys():
                try:
                    self._write_targets(chunk, sheet, row, wanted[row], examples[row])
                except BrokenImage as error:
                    broken[row] = error.bare()
        return broken

    def _fill_paired(
        self, chunk: Chunk, sheet: JobTable, examples: dict[int, Example], wanted: dict[int, int]
    ) -> dict[int, BrokenImage]:
        """The other pictures and the maps of the images that `sheet` has done."""
        broken: dict[int, BrokenImage] = {}
        for name, field in self.source.paired.items():
            arrays, own = [chunk[each] for each in self._names(name)], None
            if tables := self._picture_tables.get(name):
                own = sheet.alike(tables, arrays)
                broken |= paired_crops.fill_pictures(
                    name, own, examples, lambda row, x: self._decoder(wanted[row], x)
                )
            for row in examples.keys() - broken.keys():
                try:
                    if own:
                        with in_field(name):
                            field.check_size(own.size(row), sheet.size(row))
                        continue
                    values = field.map_of(examples[row], name, sheet.size(row))
                    for view, out in enumerate(arrays):
                        paired_crops.paste_map(field, values, sheet.placement(row, view), out[row])
                except BrokenImage as error:
                    broken[row] = error.bare()
                except InputError as error:
                    raise named(error, self.source.name(wanted[row])) from None
        return broken

    def _groups(
        self, wanted: dict[int, int], positions: np.ndarray, broken: dict[int, BrokenImage]
    ) -> Iterator[tuple[dict[int, Example], dict[int, Picture]]]:
        """Examples by row and their pictures by slot, a few at a time. Others go to `broken`."""
        examples, pictures, size = {}, dict[int, Picture](), 0
        reads = self.ahead and self.ahead(wanted.values())
        for row, index in wanted.items():
            try:
                example = next(reads)() if reads else self.read(index)
                own = self._frames_of(example, index, positions[row]) if self._frames else None
            except BrokenImage as error:
                broken[row] = error.bare()
                continue
            examples[row] = example
            for slot, picture in enumerate(own or [example.image], row * max(self._frames, 1)):
                pictures[slot] = picture
                size += len(picture) if isinstance(picture, bytes) else picture.nbytes
            if example.pictures:
                size += sum(memoryview(x).nbytes for x in example.pictures.values())
            if size > _READ_BYTES:
                yield examples, pictures
                examples, pictures, size = {}, {}, 0
        if examples:
            yield examples, pictures

    def _frames_of(self, example: Example, index: int, position: int) -> list[Picture]:
        draws = order.generator(self.seed, int(position), 9)
        start = draws.random() if self.training_order else None
        return clips.frames_of(self.source, index, example, self.tables.options, start)

    def _write_targets(
        self, chunk: Chunk, sheet: JobTable, row: int, index: int, example: Example
    ) -> None:
        if count := self._frames:
            clips.check_sizes([sheet.size(slot) for slot in range(row * count, (row + 1) * count)])
        _set_identity(chunk, row, index, example.label)
        for name, value in example.fields.items():
            chunk[name][row] = value
        if self.tables.options.with_origin:
            self._write_origin(chunk, row, *sheet.geometry(row * max(count, 1)), example)
        if self.source.has_targets:
            size = sheet.size(row)
            example = targets.drawn_once(example.fitted(*size))
            for view, output in enumerate(self.outputs):
                fields = targets.on_crop(example, size, sheet.placement(row, view), output.size)
                for name, values in fields.items():
                    if (padded := chunk.get(self._name(name, view))) is not None:
                        padded[row] = 0
                        padded[row, : len(values)] = values

    def _write_origin(
        self,
        chunk: Chunk,
        rows: int | slice,
        sizes: np.ndarray,
        crops: np.ndarray,
        example: Example | None = None,
    ) -> None:
        chunk["original_size"][rows] = (example and example.original_size) or sizes
        for view, output in enumerate(self.outputs):
            placed = origin.placement(sizes, crops[..., view, :], output.size)
            chunk[self._name("placement", view)][rows] = placed
        if example and (form := self.source.image_id_form):
            known, as_text = example.image_id is not None, form == TEXT
            given = example.image_id if known else "" if as_text else -1
            chunk["image_id"][rows] = str(given) if as_text else given

    def _blank(self, chunk: Chunk, rows: int | slice, index: int = -1) -> None:
        fills = dict.fromkeys(self._names("instances"), NO_INSTANCE)
        fills |= {"index": index, "image_id": -1}
        for name, values in chunk.items():
            fill = 0 if name in self.source.fields else fills.get(name, 0)
            values[rows] = "" if values.dtype == object else fill


def _set_identity(chunk: Chunk, rows: int | slice, index: object, label: object) -> None:
    for name, value in (("label", label), ("valid", True), ("index", index)):
        if name in chunk:
            chunk[name][rows] = value
