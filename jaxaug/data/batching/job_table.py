"""Hands images to the compiled code, many in one call, and decodes those that it leaves."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from jaxaug._util import stalls
from jaxaug.data.batching import keep_pixels, tf_ops
from jaxaug.data.crops import Box, Output, Placement
from jaxaug.data.decoding import png
from jaxaug.data.example import BrokenImage, check_pixels
from jaxaug.data.native import in_numpy, jobs, libjpeg
from jaxaug.data.native.jobs import DONE, PIXELS, Stored
from jaxaug.data.native.run import run_jobs
from jaxaug.errors import warn

Picture = bytes | np.ndarray

_DECODED_BYTES = 4 << 20  # at most this much, and one image, waits to be resized in each thread
NOT_STORED = Stored(0, np.zeros(0))


class Tables:
    """What is the same for every chunk. With `leaves_turned`, Python sees to turned photos."""

    def __init__(self, outputs: Sequence[Output], leaves_turned: bool = False) -> None:
        self.outputs, self.options = outputs, outputs[0].options
        self.views = np.array([output.row() for output in outputs], jobs.VIEW)
        self.distorted = [v for v, output in enumerate(outputs) if output.crop == "distorted_box"]
        exif = jobs.EXIF_LEFT if leaves_turned else jobs.EXIF_APPLIED
        exif = jobs.EXIF_IGNORED if self.options.exif is False else exif
        most, draft = min(self.options.max_pixels, 2**62), self.options.draft
        self.settings = np.array([(exif, most, draft, bool(libjpeg.LIBRARY))], jobs.SETTINGS)
        run_jobs.start()
        if draft:  # whose pixels the stand-in cannot give
            run_jobs.wait()
        if not libjpeg.LIBRARY:
            _say_that_pillow_decodes()


@functools.cache
def _say_that_pillow_decodes() -> None:
    warn(
        "JPEGs are decoded whole by Pillow, at about half the speed, since this Pillow has no "
        "libjpeg-turbo 3 or newer. Its wheels have: pip install --force-reinstall --only-binary "
        "pillow pillow"
    )


def _check_grid(height: int, width: int, grid: int) -> None:
    if height % grid or width % grid:
        raise BrokenImage(
            f"it is {width}x{height}, but needs sides that are multiples of {grid}, to line up "
            "with its smaller pictures and maps"
        )


class JobTable:
    """Slot i takes one image to `arrays[v][i]` for each output v, by `uniforms[i, v]`."""

    def __init__(self, tables: Tables, arrays: Sequence[np.ndarray], uniforms: np.ndarray) -> None:
        self._tables, self._arrays, self._uniforms = tables, arrays, uniforms
        self._views, self.jobs = tables.views.copy(), np.zeros(len(uniforms), jobs.JOB)
        self._views["address"] = [array.ctypes.data for array in arrays]
        self._placements = np.zeros((*uniforms.shape[:2], 8), np.intp)

    def alike(self, tables: Tables, arrays: Sequence[np.ndarray]) -> "JobTable":
        """For other pictures of the same examples, which get the same draws."""
        return JobTable(tables, arrays, self._uniforms)

    def size(self, slot: int) -> tuple[int, int]:
        return self.jobs[slot].item()[4:6]

    def placement(self, slot: int, output: int) -> Placement:
        numbers = self._placements[slot, output].tolist()
        return Placement(Box(*numbers[:4]), Box(*numbers[4:]))

    def geometry(self, slots: int | slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`size` as (..., 2), and each output's `placement` as (..., outputs, 8)."""
        sizes = np.stack([self.jobs[side][slots] for side in ("height", "width")], -1)
        return sizes, self._placements[slots]

    def fill_from_disk(self, stored: Stored, name: Callable[[int], str]) -> np.ndarray:
        """Does all slots. Returns which of them are done."""
        rows = self.jobs
        rows["kind"], rows["address"], rows["label"] = stored.kind, stored.paths, jobs.NO_LABEL
        rows["offset"], rows["length"] = stored.offsets, stored.lengths

        def being_read() -> str | None:
            return next(map(name, np.flatnonzero(rows["reading"]).tolist()), None)

        with stalls.watching(being_read):
            self._run(stored)
        return rows["kind"] == DONE

    def fill(
        self, pictures: dict[int, Picture], decode: Callable[[int], np.ndarray]
    ) -> dict[int, BrokenImage]:
        """Does those slots. Returns why any is broken. `decode` takes a slot, and any format."""
        options, broken = self._tables.options, {}
        if not options.keep_pixels:
            done = self._resize(pictures)
            pictures = {slot: x for slot, x in pictures.items() if not done[slot]}
        waiting: dict[int, Picture] = {}
        size = 0
        for slot, picture in pictures.items():
            try:
                plain = isinstance(picture, bytes) and not options.keep_pixels
                if not (sides := plain and png.plain_size(picture)):  # type: ignore[arg-type]
                    sides = (picture := decode(slot)).shape[:2]
                check_pixels(*sides, options)
                _check_grid(*sides, self._tables.outputs[0].grid)
                if options.keep_pixels:
                    self._keep(slot, picture)  # type: ignore[arg-type]
                    continue
            except BrokenImage as error:
                broken[slot] = error.bare()
                continue
            waiting[slot], size = picture, size + 3 * sides[0] * sides[1]
            if size > _DECODED_BYTES:
                broken |= self._finish(waiting, decode)
                waiting, size = {}, 0
        return broken | self._finish(waiting, decode)

    def _finish(
        self, waiting: dict[int, Picture], decode: Callable[[int], np.ndarray]
    ) -> dict[int, BrokenImage]:
        """Takes pixels, and plain PNGs."""
        files, broken = {slot: x for slot, x in waiting.items() if isinstance(x, bytes)}, {}
        for slot, pixels in zip(files, tf_ops.decode_pngs(list(files.values())), strict=True):
            try:
                waiting[slot] = decode(slot) if pixels is None else pixels
            except BrokenImage as error:
                broken[slot] = error.bare()
                del waiting[slot]
        if waiting and not self._resize(waiting)[list(waiting)].all():
            raise AssertionError("The compiled code has left pixels that were checked.")
        return broken

    def choose_crops(self, pictures: dict[int, Picture]) -> list[int]:
        """For the plain JPEGs among them, whose slots it returns. Nothing is decoded."""
        run_jobs.wait()  # its stand-in reads no header
        self._enter({slot: x for slot, x in pictures.items() if isinstance(x, bytes)})
        self._call(NOT_STORED, sizes_only=True)
        slots = np.flatnonzero(self.jobs["kind"] == jobs.BYTES)
        self.jobs["kind"][slots] = jobs.SIZE
        self._run(NOT_STORED)
        return slots.tolist()

    def _resize(self, pictures: dict[int, Picture]) -> np.ndarray:
        """Takes pixels, and plain JPEGs. Returns which of all slots are done."""
        arrays = self._enter(pictures)
        if arrays:
            self._run(NOT_STORED)
        return self.jobs["kind"] == DONE

    def _enter(self, pictures: dict[int, Picture]) -> list[np.ndarray]:
        """Makes jobs of them. The result keeps the addresses of any copied pixels good."""
        arrays = []
        for slot, picture in pictures.items():
            if isinstance(picture, np.ndarray):
                arrays.append(array := np.ascontiguousarray(picture))
                self.jobs[slot] = PIXELS, array.ctypes.data, 0, array.size, *array.shape[:2], 0, 0
            elif picture.startswith(b"\xff\xd8"):
                arrays.append(array := np.frombuffer(picture, np.uint8))
                self.jobs[slot] = jobs.BYTES, array.ctypes.data, 0, array.size, 0, 0, 0, 0
            else:
                self.jobs[slot] = 0
        return arrays

    def _keep(self, slot: int, pixels: np.ndarray) -> None:
        keep_pixels.check_form(pixels, self._arrays[0])
        self.jobs[slot] = jobs.SIZE, 0, 0, 0, *pixels.shape[:2], 0, 0
        self._run(NOT_STORED)
        for v, output in enumerate(self._tables.outputs):
            out = self._arrays[v][slot]
            keep_pixels.paste(pixels, self.placement(slot, v), out, output.options)

    def _run(self, stored: Stored) -> None:
        if (tables := self._tables).distorted:
            self._call(stored, sizes_only=True)
            slots = np.flatnonzero(self.jobs["kind"] % DONE)  # neither left nor done
            sizes = np.maximum(self.geometry(slots)[0] // tables.outputs[0].grid, 1)
            for v in tables.distorted if len(slots) else ():
                options, uniforms = tables.outputs[v].options, self._uniforms[slots, v]
                self._placements[slots, v, :4] = tf_ops.distorted_boxes(options, sizes, uniforms)
        self._call(stored, sizes_only=False)

    def _call(self, stored: Stored, sizes_only: bool) -> None:
        run = run_jobs.if_ready() or in_numpy.run_jobs
        tables = self.jobs, self._views, self._tables.settings, self._uniforms, self._placements
        run(*tables, np.frombuffer(stored.folder, np.uint8), stored.features, sizes_only)
