"""Which example stands at which position: a pure function of the seed.

Positions count on through the epochs: step s holds positions s * batch_size and up.
"""

import functools
import random
import threading
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from jaxaug.data.options import LoaderOptions

LANES = 64
"""With `read_block`, how many runs of records feed one global batch side by side."""
CROP_UNIFORMS = 22
"""The random numbers that one crop may use: two for each of ten tries, and two for its place."""


def generator(*parts: int) -> random.Random:
    """Random numbers that depend on `parts` alone. Python keeps `random()` the same for ever."""
    seed = 0
    for part in reversed(parts):
        seed = (seed << 64) + part
    return random.Random(seed)


def shuffle_keys(count: int, *parts: int) -> np.ndarray:
    """`count` distinct uint64 numbers."""
    return _mixed(np.arange(count, dtype=np.uint64) + _start(*parts))


def uniforms(seed: int, positions: np.ndarray, views: int = 1) -> np.ndarray:
    """(positions, views, `CROP_UNIFORMS`) numbers in [0, 1), each position's and view's own."""
    counters = (positions[:, None] * CROP_UNIFORMS + np.arange(CROP_UNIFORMS)).astype(np.uint64)
    starts = np.array([_start(seed, view, 7) for view in range(views)])
    return (_mixed(counters[:, None] + starts[:, None]) >> 11) * 2.0**-53


@functools.lru_cache(1024)
def _start(*parts: int) -> np.uint64:
    return np.uint64(generator(*parts).random() * 2**53)


def _mixed(counters: np.ndarray) -> np.ndarray:
    """SplitMix64, since NumPy may change its own streams."""
    keys = counters * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def permutation(count: int, *parts: int) -> np.ndarray:
    return np.argsort(shuffle_keys(count, *parts)).astype(np.int32)


def split(count: int, val_fraction: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The indices for training, and those held out."""
    held_out, rest = np.split(permutation(count, seed, 0, 1), [round(count * val_fraction)])
    return np.sort(rest), np.sort(held_out)


def split_by_file(ids: np.ndarray, val_fraction: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """As `split`, where examples with equal `ids` are one file, and stay together.

    Files are numbered as they first come, so the split does not depend on where the data lies.
    """
    _, firsts, files = np.unique(ids, return_index=True, return_inverse=True)
    count = len(firsts)
    wanted = min(max(round(count * val_fraction), 1), count - 1)  # a file for each side
    chosen = np.argsort(firsts)[permutation(count, seed, 0, 1)[:wanted]]
    indices, held_out = np.arange(len(ids), dtype=np.int32), np.isin(files, chosen)
    return indices[~held_out], indices[held_out]


class Part(NamedTuple):
    """One source of a mixture."""

    members: np.ndarray
    weight: Fraction

    def drawn(self, first: int, end: int, *seeds: int) -> np.ndarray:
        """Those places of an endless sequence, in which one shuffled pass follows another."""
        size = len(self.members)
        start, stop = first // size * size, -(-end // size) * size
        keys = _mixed(np.arange(start, stop, dtype=np.uint64) + _start(*seeds))
        return self.members[keys.reshape(-1, size).argsort().ravel()[first - start : end - start]]


def _dealt(draws: int, parts: Sequence[Part]) -> Iterator[int]:
    """How many of the first `draws` each part gets. No count falls as `draws` grows."""
    left = sum(part.weight for part in parts)
    for part in parts:
        yield (own := draws * part.weight // left)
        draws, left = draws - own, left - part.weight


class TrainingOrder:
    """Every one of `members` once an epoch, in an order that no host's share enters into.

    With `weights`, one for each member, an epoch is as many draws with replacement. With
    `repeats`, it is the first of those, each that often. With `parts`, each has its share of an
    epoch, and repeats no example until it has given them all.
    """

    def __init__(
        self,
        members: np.ndarray,
        seed: int,
        batch_size: int,
        options: LoaderOptions,
        weights: np.ndarray | None = None,
        parts: Sequence[Part] = (),
    ) -> None:
        self._members, self._seed, self._batch_size = members, seed, batch_size
        self._count, self._block = len(members), options.read_block
        self._lock = threading.Lock()  # so that one thread shuffles an epoch, not all of them
        self._shuffled, self._repeats, self._parts = options.shuffle, options.repeats, parts
        if parts:  # for the substitutes
            self._members = np.concatenate([part.members for part in parts])
            sizes = [len(part.members) for part in parts]
            weights = np.repeat(np.array([part.weight for part in parts], float) / sizes, sizes)
        self._ends = None if weights is None else np.cumsum(weights / weights.max())
        self._epoch = functools.lru_cache(maxsize=2)(self._shuffle)
        # An image's repeats lie far apart in their batch: on other devices, and not mixed together.
        self._spread = np.argsort(np.arange(batch_size) % self._repeats, kind="stable")

    def __getitem__(self, positions: np.ndarray) -> np.ndarray:
        columns = positions % self._batch_size
        epochs, places = np.divmod(positions - columns + self._spread[columns], self._count)
        indices = np.empty_like(positions)
        with self._lock:
            for epoch in sorted(set(epochs.tolist())):
                within = epochs == epoch
                indices[within] = self._epoch(epoch)[places[within] // self._repeats]
        return indices

    def substitute(self, position: int, attempt: int) -> int:
        """The example that stands in for a broken one."""
        return int(self._drawn(np.array(generator(self._seed, position, 2, attempt).random())))

    def _drawn(self, shares: np.ndarray) -> np.ndarray:
        """The members that uniforms stand for."""
        if self._ends is None:
            return self._members[(shares * len(self._members)).astype(int)]
        highest = np.nextafter(self._ends[-1], 0)
        drawn = np.minimum(shares * self._ends[-1], highest)
        return self._members[self._ends.searchsorted(drawn, "right")]

    def _shuffle(self, epoch: int) -> np.ndarray:
        count = self._count
        if self._parts:
            used = -(-count // self._repeats)
            spans = zip(*(_dealt(used * e, self._parts) for e in (epoch, epoch + 1)), strict=True)
            draws = [self._parts[k].drawn(*span, self._seed, k, 10) for k, span in enumerate(spans)]
            return np.concatenate(draws)[permutation(used, self._seed, epoch, 3)]
        if self._ends is not None:
            return self._drawn((shuffle_keys(count, self._seed, epoch, 8) >> 11) * 2.0**-53)
        if not self._shuffled:
            return self._members
        if self._block is None:
            return self._members[permutation(count, self._seed, epoch, 3)]
        # Blocks in random order, each shuffled inside. That sequence is cut into lanes, and each
        # lane feeds its own columns of the batch, so a host reads only the blocks it needs.
        blocks = self._members // self._block
        block_keys = shuffle_keys(int(blocks[-1]) + 1, self._seed, epoch, 4)[blocks]
        keys = shuffle_keys(count, self._seed, epoch, 3), block_keys
        sequence = self._members[np.lexsort(keys)]
        columns = (epoch * count + np.arange(count)) % self._batch_size
        order = np.empty_like(sequence)
        order[np.argsort(columns * LANES // self._batch_size, kind="stable")] = sequence
        return order
