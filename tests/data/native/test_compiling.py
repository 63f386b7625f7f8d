"""Machine code in the cache."""

import errno
import os

import pytest

from jaxaug.data.native.compiling import Compiled
from jaxaug.data.storage.cache import Entry


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXAUG_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def successor(x):
    return x + 1


def comes_from_the_cache():
    compiled = Compiled(successor, "int64(int64)").wait()
    assert compiled(41) == 42
    return bool(compiled.stats.cache_hits)


@pytest.mark.parametrize("share", [0, 0.2, 0.5, 1])
def test_code_with_zeros_in_it_is_compiled_again_and_kept(cache, share):
    assert (comes_from_the_cache(), comes_from_the_cache()) == (False, True)
    [file] = (path for path in cache.glob("*/*/*") if path.stat().st_size)
    with file.open("r+b") as damaged:
        damaged.seek(int(share * (file.stat().st_size - 4096)))
        damaged.write(bytes(4096))
    assert (comes_from_the_cache(), comes_from_the_cache()) == (False, True)


def test_a_warm_start_stores_nothing(cache, monkeypatch):
    comes_from_the_cache()
    monkeypatch.setattr(Entry, "store", None)
    assert comes_from_the_cache()


def test_with_no_folder_for_the_cache_it_compiles_each_time(cache):
    cache.write_text("a file")
    assert (comes_from_the_cache(), comes_from_the_cache()) == (False, False)


def test_a_warm_cache_that_is_read_only_is_used(cache, monkeypatch):
    def refusing(real):
        def call(path, *rest, **options):
            if str(path).startswith(str(cache)):
                raise OSError(errno.EROFS, "Read-only file system")
            return real(path, *rest, **options)

        return call

    assert not comes_from_the_cache()
    for name in ("mkdir", "open", "utime", "chmod", "unlink", "replace"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    monkeypatch.setattr("subprocess.Popen", None)
    (compiled := Compiled(successor, "int64(int64)")).start()
    assert compiled.wait().stats.cache_hits
