import functools
import gc
import os
import tempfile
from importlib import metadata, util

from packaging.version import Version

# Before JAX or TensorFlow loads, and inherited by every process that a test starts.
os.environ["NO_GCE_CHECK"] = "true"
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # it would ask PyPI for its latest version
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# A test that names a bucket and starts no emulator must fail here, and not reach a cloud.
for _server in ("STORAGE_EMULATOR_HOST", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
    os.environ[_server] = "http://127.0.0.1:1"
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["JAX_NUM_CPU_DEVICES"] = "4"
# The suite is nearly all compiling, which these cut to a quarter. The last is gone from newer
# releases. Set XLA_FLAGS to nothing for the compiler as users have it.
_flags = ["--xla_backend_optimization_level=0"]
# At that level, jax 0.10 compiles the first part of a split module with other rounding.
_flags += ["--xla_cpu_parallel_codegen_split_count=1"]
if Version(metadata.version("jaxlib")) < Version("0.11"):
    _flags += ["--xla_cpu_use_fusion_emitters=false"]
os.environ.setdefault("XLA_FLAGS", " ".join(_flags))
if "PYTEST_XDIST_WORKER" not in os.environ:  # all workers and runs that repeat a program share it
    _cache = tempfile.TemporaryDirectory(prefix="jaxaug-test-cache-")
    os.environ["JAXAUG_CACHE_DIR"] = os.environ["JAX_COMPILATION_CACHE_DIR"] = _cache.name

import jax  # noqa: E402
import numpy as np  # noqa: E402
import psutil  # noqa: E402
import pytest  # noqa: E402
from support import write_folder  # noqa: E402

if util.find_spec("numba"):  # jaxaug-slim has no loader
    from jaxaug.data.native.compiling import Compiled

    # The tests are of the compiled code. Those of its stand-in are in test_first_start.py.
    Compiled.if_ready = Compiled.wait


def pytest_runtest_logfinish():
    """JAX's caches grow to millions of objects, which each pass of the collector would visit."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="module", autouse=True)
def platforms(request):
    """The strategy "auto" traces one program for each platform, of which only the CPU's runs here.

    A file that is not marked `all_platforms` leaves out the others, and takes a third less time.
    """
    wanted = request.node.get_closest_marker("all_platforms")
    # A worker that kept every program that it has compiled would grow to 8 GB.
    if wanted or psutil.Process().memory_info().rss > 3 * 2**30:
        gc.unfreeze()
        jax.clear_caches()
    with pytest.MonkeyPatch.context() as patch:
        if not wanted:
            patch.setattr("jaxaug.core.run.AUTO", {"default": "map"})
        yield


@pytest.fixture(scope="session")
def photos():
    """Four real photos of one odd, non-square size, as (4, 149, 211, 3) uint8."""
    import jaxaug

    return np.asarray(jaxaug.sample_photos((149, 211)))


@pytest.fixture
def folder(tmp_path):
    """37 numbered images in three class folders."""
    return write_folder(tmp_path / "images")


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """An empty cache. The loader's compiled code has come from the shared one by then."""
    import jaxaug

    jaxaug.data.wait_until_compiled()
    monkeypatch.setenv("JAXAUG_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def emulators():
    """Gives the emulator of "s3" or "gs", which starts at its first use."""
    from emulators import Emulator

    started = []
    yield functools.cache(lambda scheme: started.append(Emulator(scheme)) or started[-1])
    for emulator in started:
        emulator.close()


@pytest.fixture(params=["s3", "gs"])
def bucket(request, emulators, monkeypatch):
    """An emulator with an empty bucket at its `url`."""
    from jaxaug.data.storage import buckets

    emulator = emulators(request.param)
    for name, value in emulator.variables().items():
        monkeypatch.setenv(name, value)
    emulator.new_bucket()
    yield emulator
    emulator.watch()
    buckets.disconnect()
