"""`decoder="dali"`: jaxaug chooses the order and the crops, and DALI decodes and resizes them.

DALI gets only JPEGs that are plain, whole and upright. Any other image is finished as usual, and
passes through DALI as a PPM file. So it is turned, named or skipped just as it is without DALI.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jaxaug.data.batching.assemble import Assembler, Chunk
from jaxaug.data.batching.job_table import JobTable, Picture, Tables
from jaxaug.data.batching.tf_data import BatchStream
from jaxaug.data.crops import RANDOM
from jaxaug.data.example import BrokenImage, Layout
from jaxaug.data.options import usable_cores
from jaxaug.errors import InputError, MissingPackage, reason_of, warn

try:
    from nvidia import dali
except ImportError:
    raise MissingPackage(
        "decoder='dali' needs DALI: pip install nvidia-dali-cuda120, or -cuda130 for CUDA 13."
    ) from None

_BOXES = "jaxaug/boxes"
"""A field of each example's window and target, both as (top, left, height, width)."""
_CROPS = (*RANDOM, "resize_center", "stretch")
_FILTERS = {"bilinear": "INTERP_LINEAR", "bicubic": "INTERP_CUBIC"}
_BLACK_PIXEL = b"P6 1 1 255 \0\0\0"


class DaliStream(BatchStream):
    """Its "image" is a JAX array, whose rows are split over this process's devices."""

    def __init__(
        self, assembler: Assembler, batch_size: int, share: int, shard_index: int, dtype: Any
    ) -> None:
        _check(assembler)
        super().__init__(assembler, batch_size, share, shard_index, dtype)
        fields = {x.name: getattr(assembler, x.name) for x in dataclasses.fields(assembler)}
        self._files = BatchStream(_Files(**fields), batch_size, share, shard_index, np.uint8)
        self._files.causes = self.causes
        self._output = assembler.outputs[0]
        self._devices = jax.local_devices()[: math.gcd(share, jax.local_device_count())]
        self._sharding = jax.NamedSharding(jax.sharding.Mesh(self._devices, "rows"), jax.P("rows"))
        self._each = share // len(self._devices)

    def dataset(self, steps: range) -> Any:
        raise InputError("decoder='dali' gives JAX arrays, so it has no tf.data dataset.")

    def batches(self, steps: range) -> Iterator[dict[str, Any]]:
        pipelines = list(map(self._pipeline, self._devices))
        with ThreadPoolExecutor(len(pipelines), "jaxaug-dali") as threads:
            for step, batch in zip(steps, self._files.batches(steps), strict=True):
                files = np.split(batch["image"], len(pipelines))
                boxes = np.split(batch.pop(_BOXES), len(pipelines))
                runs = list(map(threads.submit, [self._run] * len(files), pipelines, files, boxes))
                if errors := [error for run in runs if (error := run.exception())]:
                    # DALI names no file, and a pipeline that has failed cannot go on.
                    warn(f"DALI failed, so the CPU decodes step {step}: {reason_of(errors[0])}.")
                    pipelines = list(map(self._pipeline, self._devices))
                    [batch] = super().dataset(range(step, step + 1)).as_numpy_iterator()
                    yield batch | {"image": jax.device_put(batch["image"], self._sharding)}
                    continue
                parts = list(map(jax.device_put, (run.result() for run in runs), self._devices))
                shape = len(batch["image"]), *self._output.size, 3
                images = jax.make_array_from_single_device_arrays(shape, self._sharding, parts)
                yield batch | {"image": images}

    def _pipeline(self, device: Any) -> Any:
        options, fn, on_gpu = self._output.options, dali.fn, device.platform == "gpu"
        threads = math.ceil((options.threads or usable_cores()) / len(self._devices))
        pipeline = dali.Pipeline(
            self._each,
            threads,
            device.local_hardware_id if on_gpu else None,
            prefetch_queue_depth=1,  # or `run` takes no inputs
            exec_dynamic=True,  # whose outputs stay good after the next run
        )
        with pipeline:
            names = "files", "corner", "sides", "start", "end"
            files, corner, sides, start, end = (fn.external_source(name=x) for x in names)
            crops = fn.decoders.image_slice(
                files,
                start=corner,
                shape=sides,
                axis_names="HW",
                device="mixed" if on_gpu else "cpu",
                adjust_orientation=False,
                jpeg_fancy_upsampling=True,  # as libjpeg does
                affine=False,
            )
            resized = fn.resize(
                crops,
                size=self._output.size,
                roi_start=start,
                roi_end=end,
                interp_type=getattr(dali.types, _FILTERS[options.interpolation]),
                antialias=options.antialias,
            )
            pipeline.set_outputs(resized)
        pipeline.build()
        return pipeline

    def _run(self, pipeline: Any, files: np.ndarray, boxes: np.ndarray) -> Any:
        """A row that is only padding has no file, and boxes of zeros."""
        size = self._output.size
        boxes = np.where(boxes.any(1, keepdims=True), boxes, [0, 0, 1, 1, 0, 0, *size])
        corner, sides, place, resized = np.split(boxes.astype(np.int32), 4, axis=1)
        start, end = ((x * sides / resized) for x in (-place, size - place))
        [images] = pipeline.run(
            files=[np.frombuffer(file or _BLACK_PIXEL, np.uint8) for file in files],
            corner=corner.copy(),
            sides=sides.copy(),
            start=start.astype(np.float32),
            end=end.astype(np.float32),
        )
        return jax.dlpack.from_dlpack(images.as_tensor()).astype(self._dtype.as_numpy_dtype)


class _Files(Assembler):
    """Gives each image as a file, with the boxes of its crop."""

    @functools.cached_property
    def tables(self) -> Tables:
        return Tables(self.outputs, leaves_turned=True)

    def layout(self) -> Layout:
        return super().layout() | {"image": ((), np.object_), _BOXES: ((8,), np.int64)}

    def pixel_fields(self) -> list[str]:
        return []

    def _sheet(self, chunk: Chunk, uniforms: np.ndarray) -> JobTable:
        return _Sheet(self.tables, chunk, uniforms)

    def _fill_from_disk(self, chunk: Chunk, sheet: JobTable, indices: np.ndarray) -> dict[int, int]:
        return dict(enumerate(indices.tolist()))


class _Sheet(JobTable):
    def __init__(self, tables: Tables, chunk: Chunk, uniforms: np.ndarray) -> None:
        self._chunk, self._sides = chunk, tables.outputs[0].size
        self._finished = np.empty((len(uniforms), *self._sides, 3), np.uint8)
        super().__init__(tables, [self._finished], uniforms)

    def fill(
        self, pictures: dict[int, Picture], decode: Callable[[int], np.ndarray]
    ) -> dict[int, BrokenImage]:
        files, boxes, others = self._chunk["image"], self._chunk[_BOXES], dict(pictures)
        for slot in self.choose_crops(pictures):
            files[slot], boxes[slot] = others.pop(slot), self._placements[slot, 0]
        broken, (height, width) = super().fill(others, decode), self._sides
        for slot in others.keys() - broken.keys():
            files[slot] = b"P6 %d %d 255 " % (width, height) + self._finished[slot].tobytes()
            boxes[slot] = (0, 0, height, width) * 2
        return broken


def _check(assembler: Assembler) -> None:
    source, [output, *_] = assembler.source, assembler.outputs
    options = output.options
    beyond = {
        "boxes or masks": source.max_boxes or source.has_masks,
        "keypoints": source.keypoint_count,
        **dict.fromkeys(map(repr, source.paired), True),
        "clips": bool(source.clip_lengths),
        f"crop={output.crop!r}": output.crop not in _CROPS,
        f"interpolation={options.interpolation!r}": options.interpolation not in _FILTERS,
        "channels=1": options.channels == 1,
        **{name: getattr(options, name) for name in ("views", "keep_pixels", "draft")},
    }
    if names := [name for name, wanted in beyond.items() if wanted]:
        raise InputError(f"decoder='dali' cannot do {', '.join(names)}. Use decoder='cpu'.")
