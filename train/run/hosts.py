"""How the hosts of a run agree, and notice that one of them is lost.

They talk through the coordinator's key-value store. Unlike a collective on the devices, that can
wait for as long as the other host lives.
"""

import base64
import contextlib
import itertools
import json
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from jaxaug._util.versions import join_processes, shared_store
from jaxaug.errors import InputError, reason_of
from jaxaug.train.config import DistributedConfig
from jaxaug.train.run import slurm

_BEAT_SECONDS = 1.0
_SILENCE_AFTER_A_FAILURE = 4.0  # seconds; a collective has failed, so a loss is likely
_FOREIGN_SILENCE = 40.0  # in a cluster that the user has joined, JAX itself aborts from 50 s on
_CRASHED, _FINISHED = "crashed", "finished"  # a host's last beats

_rounds = itertools.count()  # every host takes them in the same order


def join(config: DistributedConfig | None) -> None:
    """Must come before JAX's first use. Touches the network only if the config asks."""
    if jax.distributed.is_initialized():
        return
    if config is None:
        if jax.process_count() > 1:  # a TPU pod's hosts find each other with no coordinator
            raise InputError(
                f"This is one of {jax.process_count()} hosts. Add 'distributed={{}}' on every host."
            )
        return
    if config.local_device_ids is None and config.cluster_detection_method in (None, "slurm"):
        gpus = slurm.own_gpus(os.environ, config.num_processes)
        config = config.model_copy(update={"local_device_ids": gpus})
    # JAX aborts after half of its own timeout at the earliest. `Watch` needs time to save first.
    heartbeat = 2 * config.heartbeat_timeout_seconds + 240
    try:
        join_processes(**config.model_dump() | {"heartbeat_timeout_seconds": heartbeat})
    except ValueError as error:
        raise InputError(f"distributed: {error}") from None


def is_leader() -> bool:
    """Only the first process reads and writes the workdir, so hosts need share no disk."""
    return jax.process_index() == 0


def gather(value: Any) -> list[Any]:
    """Every host's `value`, by way of JSON. Waits for all of them."""
    if jax.process_count() == 1:
        return [json.loads(json.dumps(value))]
    prefix = f"jaxaug/{next(_rounds)}"
    shared_store().key_value_set(f"{prefix}/{jax.process_index()}", json.dumps(value))
    return [json.loads(_awaited(f"{prefix}/{host}")) for host in range(jax.process_count())]


def leaders_bytes(data: bytes) -> bytes:
    if jax.process_count() == 1:
        return data
    return base64.b64decode(gather(base64.b64encode(data).decode() if is_leader() else None)[0])


def leaders_arrays(tree: Any) -> Any:
    """The first host's arrays. It also connects the devices, which Gloo allows only 30 s for."""
    if jax.process_count() == 1:
        return tree
    gather(None)
    jax.pmap(lambda x: jax.lax.psum(x, "i"), "i")(np.zeros(jax.local_device_count())).tolist()
    return multihost_utils.broadcast_one_to_all(tree)


@contextlib.contextmanager
def together() -> Iterator[None]:
    """An `InputError` on any host is raised on all of them, which would otherwise wait."""
    own = None
    try:
        yield
    except InputError as error:
        own = error
    messages = gather(own and str(own))
    if own:
        raise own
    for host, message in enumerate(messages):
        if message:
            raise InputError(message if message.startswith("Host ") else f"Host {host}: {message}")


def _awaited(key: str) -> str:
    while True:  # in short waits, between which Ctrl-C is heard
        try:
            return shared_store().blocking_key_value_get(key, 1000)
        except jax.errors.JaxRuntimeError as error:
            if "DEADLINE_EXCEEDED" not in str(error):
                raise


class Watch:
    """Ends this process in one line if another host falls silent.

    The main thread may then hang in a collective for ever, so a thread of its own does this.
    """

    def __init__(self, config: DistributedConfig | None) -> None:
        self.last_act: Callable[[], str] = lambda: ""
        """Runs before the exit, and says what it has saved."""
        self._silence: float = getattr(config, "heartbeat_timeout_seconds", _FOREIGN_SILENCE)
        self._folder, self._ended = f"jaxaug/{next(_rounds)}", threading.Event()
        self.has_others, self._looked = jax.process_count() > 1, False
        self._lost = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="jaxaug-hosts", daemon=True)

    def __enter__(self) -> "Watch":
        if self.has_others:
            self._thread.start()
        return self

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        if not self.has_others:
            return
        alone = error is not None and not isinstance(error, InputError)
        if alone:
            self.look_for_a_loss()
        self._ended.set()
        self._thread.join()
        if alone or error is None:
            with contextlib.suppress(jax.errors.JaxRuntimeError):
                self._post(_CRASHED if alone else _FINISHED)

    def look_for_a_loss(self) -> None:
        """After an error that a lost host would explain. Returns only if all of them are there."""
        if not self._looked:
            self._looked, self._silence = True, min(self._silence, _SILENCE_AFTER_A_FAILURE)
            if self._lost.wait(self._silence + 2 * _BEAT_SECONDS):
                self._thread.join()

    def _post(self, beat: str) -> None:
        key = f"{self._folder}/{jax.process_index()}"
        shared_store().key_value_set(key, beat, allow_overwrite=True)

    def _watch(self) -> None:
        others = set(range(jax.process_count())) - {jax.process_index()}
        beats: dict[int, str | None] = dict.fromkeys(others)
        # In this thread's own beats, so that a pause of this host is not blamed on the others.
        missed = dict.fromkeys(others, 0)
        for count in itertools.count():
            try:
                self._post(str(count))
                posted = dict(shared_store().key_value_dir_get(self._folder))
            except jax.errors.JaxRuntimeError as error:
                self._leave(f"The coordinator is lost ({reason_of(error)[:80]}).")
            for host in others:
                beat = posted.get(f"{self._folder}/{host}")
                silent = beat == beats[host] != _FINISHED
                beats[host], missed[host] = beat, missed[host] + 1 if silent else 0
                if beat == _CRASHED or missed[host] * _BEAT_SECONDS > self._silence:
                    self._leave(f"Host {host} is lost: it has crashed, or cannot be reached.")
            if self._ended.wait(_BEAT_SECONDS):
                return

    def _leave(self, what: str) -> None:
        self._lost.set()
        try:
            saved = self.last_act()
            print(f"jaxaug: {what}{saved} The same command resumes.", file=sys.stderr, flush=True)
            if is_leader() and jax.process_count() > 2:  # JAX aborts the rest once it is gone
                time.sleep(2 * _BEAT_SECONDS)
        finally:
            os._exit(1)
