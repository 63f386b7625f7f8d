"""The tf.data pipeline: step numbers become batches, each filled in place by many threads."""

import contextlib
import functools
import json
import math
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from jaxaug._util import limits
from jaxaug.data.batching import fork_and_exit
from jaxaug.data.batching.assemble import OF_VIEW, Assembler, Problem
from jaxaug.data.batching.memory import Arrays, keep_freed_blocks
from jaxaug.data.batching.tf_setup import tf
from jaxaug.data.example import Layout
from jaxaug.data.native.run import run_jobs
from jaxaug.data.options import usable_cores
from jaxaug.errors import BrokenFile, InputError

NOTES = "jaxaug/notes"
"""A field of each batch, in JSON: the problems that were skipped, or an error."""

# The examples of one task, which share its fixed cost under Python's lock.
_SHORTEST_CHUNK, _LONGEST_CHUNK = 64, 256


class BatchStream:
    """One shard's `share` of every batch."""

    def __init__(
        self, assembler: Assembler, batch_size: int, share: int, shard_index: int, dtype: Any
    ) -> None:
        fork_and_exit.check()
        self._assembler, self._batch_size, self._dtype = assembler, batch_size, dtype
        self._columns = shard_index * share + np.arange(share)
        forms = assembler.layout().items()
        self._layout = {name: ((share, *shape), kind) for name, (shape, kind) in forms}
        _check_bytes(self._layout)
        if dtype == tf.float16 and assembler.pixel[1] in (np.uint16, np.float32):
            raise InputError("dtype float16 ends at 65,504, which these pixels may pass.")
        self.texts = [name for name, (_, kind) in self._layout.items() if kind is object]
        """The fields that come as UTF-8."""
        self.causes: dict[str, BaseException] = {}
        """By an example's name, what the user's own code raised for it, which JSON cannot carry."""
        keep_freed_blocks()
        self._arrays = {name: Arrays(*form) for name, form in self._layout.items()}
        threads = assembler.tables.options.threads or usable_cores()
        least = _SHORTEST_CHUNK * (1 if math.prod(assembler.outputs[0].size) > 64 * 64 else 2)
        count = math.ceil(share / min(max(math.ceil(share / threads), least), _LONGEST_CHUNK))
        self._chunks = [slice(i * share // count, (i + 1) * share // count) for i in range(count)]
        threads = assembler.ahead.chunks if assembler.ahead else threads
        self._workers, self._at_once = None, threads
        if count > 1 and threads > 1:
            self._workers = ThreadPoolExecutor(threads, "jaxaug")
            self._at_once = math.ceil(threads / count) + 1  # so that none waits at a batch's end

    def batches(self, steps: range) -> Iterator[dict[str, Any]]:
        """Those of `dataset`, as NumPy arrays."""
        fork_and_exit.outlast_a_fork(iterator := self.dataset(steps).as_numpy_iterator())
        for batch in iterator:
            yield batch
            fork_and_exit.check()

    def dataset(self, steps: range) -> Any:
        """Good for as long as this object lives."""
        fork_and_exit.check()
        # A traced graph lasts until a full garbage collection. Threads and memory should not.
        weak = weakref.WeakMethod(self._assemble)
        fills_the_cores = len(self._chunks) >= usable_cores()

        def assemble(step: np.ndarray) -> list[Any]:
            if method := weak():
                urgent = fills_the_cores and step == steps.start
                with run_jobs.paused() if urgent else contextlib.nullcontext():
                    return method(step)
            raise StopIteration  # a pipeline that nobody reads any more was still reading ahead

        @tf.autograph.experimental.do_not_convert
        def batch_at(step: Any) -> dict[str, Any]:
            kinds = [tf.as_dtype(kind) for _, kind in self._layout.values()] + [tf.string]
            *fields, notes = tf.numpy_function(assemble, [step], kinds, stateful=False)
            batch = {NOTES: tf.ensure_shape(notes, [])}
            for (name, (shape, _)), field in zip(self._layout.items(), fields, strict=True):
                batch[name] = tf.ensure_shape(field, shape)
            for name in self._assembler.pixel_fields() if self._dtype != tf.uint8 else ():
                batch[name] = tf.cast(batch[name], self._dtype)
            return _by_view(batch)

        # The first batch has the cores to itself, since the caller is waiting for it.
        numbers = tf.data.Dataset.range(steps.start, steps.stop)
        rest = numbers.skip(1).map(batch_at, num_parallel_calls=self._at_once, deterministic=True)
        batches = numbers.take(1).map(batch_at).concatenate(rest)
        if depth := self._assembler.tables.options.prefetch:
            batches = batches.prefetch(depth)
        settings = tf.data.Options()
        settings.autotune.enabled = False
        # A pool of its own: the decoder that these threads call runs on TensorFlow's shared one.
        settings.threading.private_threadpool_size = self._at_once + 1
        return batches.with_options(settings)

    def blank(self) -> dict[str, np.ndarray]:
        """Zeros in place of a batch's numbers."""
        return {k: np.zeros(*form) for k, form in self._layout.items() if k not in self.texts}

    def _assemble(self, step: np.ndarray) -> list[Any]:
        batch = {name: arrays.take() for name, arrays in self._arrays.items()}
        positions = int(step) * self._batch_size + self._columns
        notes: str | dict[str, str] | list[Problem]
        try:
            with fork_and_exit.call_from_tensorflow():
                parts = ({name: batch[name][x] for name in batch} for x in self._chunks)
                results = list(map(self._start, parts, (positions[x] for x in self._chunks)))
                notes = [problem for result in results for problem in result()]
        except BrokenFile as error:  # raised here, it would come back buried in a TensorFlow error
            notes = {"name": error.name, "reason": error.reason}
            if error.__cause__:
                self.causes[error.name] = error.__cause__
        except InputError as error:
            notes = str(error)
        for name in self.texts:
            batch[name][:] = [text.encode(errors="surrogatepass") for text in batch[name]]
        return [*batch.values(), json.dumps(notes).encode()]

    def _start(self, *arguments: Any) -> Callable[[], list[Problem]]:
        """Hands a chunk to the workers, if there are any. Calling the result finishes it."""
        task = functools.partial(self._assembler, *arguments)
        try:
            return self._workers.submit(task).result if self._workers else task
        except RuntimeError:  # they take no more once the main thread has ended
            return task


def _by_view(fields: dict[str, Any]) -> dict[str, Any]:
    """Puts what each view has of its own into tuples."""
    batch = {name: x for name, x in fields.items() if not name.startswith(OF_VIEW)}
    for name in (name for name in fields if name.startswith(OF_VIEW)):
        plain = name.removeprefix(OF_VIEW).partition("/")[2]
        batch[plain] = (*batch.get(plain, ()), fields[name])
    return batch


def _check_bytes(layout: Layout) -> None:
    sizes = {k: math.prod(shape) * np.dtype(kind).itemsize for k, (shape, kind) in layout.items()}
    if sum(sizes.values()) > limits.BATCH_BYTES:
        name = max(sizes, key=sizes.__getitem__)
        plain = name.rpartition("/")[2]
        option = "max_boxes" if plain.startswith(("box", "keypoint")) else "size"
        raise InputError(
            f"A batch with {plain!r} of shape {layout[name][0]} is over the limit of "
            f"{limits.BATCH_BYTES >> 30} GiB for each host. Lower batch_size or {option}."
        )
