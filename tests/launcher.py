"""Runs train/train.py in real processes, forked from one that has done the slow imports."""

import contextlib
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[1] / "train/train.py"


def wait_until(happened, seconds=120):
    deadline = time.monotonic() + seconds
    while not happened():
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.002)


class Process:
    """Its output and its exit status are files in `folder`."""

    def __init__(self, pid, folder):
        self.pid, self._folder = pid, folder

    def has_ended(self):
        return (self._folder / "status").exists()

    def wait(self, seconds=120):
        wait_until(self.has_ended, seconds)
        return int((self._folder / "status").read_text())

    def wait_until(self, happened):
        wait_until(lambda: happened() or self.has_ended())
        assert happened(), self.stderr

    def send(self, number):
        if not self.has_ended():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    @property
    def stdout(self):
        return (self._folder / "stdout").read_text()

    @property
    def stderr(self):
        return (self._folder / "stderr").read_text()


class Launcher:
    def __init__(self):
        self._folder, self._started = tempfile.TemporaryDirectory(), []
        environment = os.environ | {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._server = subprocess.Popen([sys.executable, __file__], env=environment, **pipes)

    def __call__(self, config, workdir, *changes, devices=1, first="", stdout=None):
        """`first` is Python code that the process runs before the script."""
        folder = Path(tempfile.mkdtemp(dir=self._folder.name))
        for name in ("stdout", "stderr"):
            (folder / name).touch()
        arguments = [str(x) for x in (SCRIPT, "--config", config, "--workdir", workdir, *changes)]
        order = [arguments, devices, first, str(folder), str(stdout or folder / "stdout")]
        print(json.dumps(order), file=self._server.stdin, flush=True)
        self._started.append(Process(int(self._server.stdout.readline()), folder))
        return self._started[-1]

    def kill_all(self):
        while self._started:
            self._started.pop().send(signal.SIGKILL)

    def close(self):
        self._server.communicate()
        self._folder.cleanup()


def _report(pid, folder):
    (folder / "part").write_text(str(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])))
    (folder / "part").rename(folder / "status")


def _serve():
    """Returns only in a child, which then ends as Python does."""
    import gc
    import warnings

    import jax

    import jaxaug.data.loader
    import jaxaug.pipeline.augment_list
    import jaxaug.train.run.start  # noqa: F401

    __import__("flax.metrics.tensorboard")
    __import__("matplotlib.backends.backend_agg")
    warnings.filterwarnings("ignore", ".*fork")
    gc.freeze()
    for line in sys.stdin:
        sys.argv, devices, first, folder, stdout = json.loads(line)
        if pid := os.fork():
            threading.Thread(target=_report, args=(pid, Path(folder)), daemon=True).start()
            print(pid, flush=True)
            continue
        os.dup2(os.open(stdout, os.O_WRONLY | os.O_APPEND), 1)
        os.dup2(os.open(f"{folder}/stderr", os.O_WRONLY | os.O_APPEND), 2)
        for number in (signal.SIGHUP, signal.SIGUSR1):  # whatever the tests were started under
            signal.signal(number, signal.SIG_DFL)
        jax.config.update("jax_num_cpu_devices", devices)
        exec(first, {})
        runpy.run_path(str(SCRIPT), run_name="__main__")


if __name__ == "__main__":
    _serve()
