"""Machine code in the cache."""

import pytest

from jaxaug.data.native.compiling import compiled_and_kept
from jaxaug.data.storage.cache import Entry


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXAUG_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def successor(x):
    return x + 1


def comes_from_the_cache():
    compiled = compiled_and_kept("int64(int64)")(successor)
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
