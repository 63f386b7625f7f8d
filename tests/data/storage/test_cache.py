"""The cache on the disk: who may read it, what leaves it, and what never does."""

import errno
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from jaxaug import InputError
from jaxaug._util.files import cache_folder
from jaxaug.data.storage.cache import Entry, Lease, NoRoom, folders

DATA = bytes(10_000)


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """An empty cache with room for three times `DATA`, under a umask that hides nothing."""
    monkeypatch.setenv("JAXAUG_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("JAXAUG_CACHE_GB", "0.000035")
    umask = os.umask(0)
    yield tmp_path / "cache"
    os.umask(umask)


def entry(subject, version=1):
    return Entry("test", subject, version)


def stored(subject, version=1):
    (made := entry(subject, version)).store(DATA)
    return made


def there(*entries):
    """Looks without counting as a use."""
    return [each.load() == DATA for each in entries]


def mode(path):
    return path.stat().st_mode & 0o777


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("x")
    return [root / name for name in names]


def test_all_of_it_is_the_owners_alone_and_the_folder_around_it_stays_as_it_is(root):
    root.mkdir(0o755)
    lease = Lease({stored("a").name: 1})
    assert lease and {mode(path) for path in root.rglob("*")} == {0o700, 0o600}
    folders.own_folder().chmod(0o755)
    assert there(entry("a")) == [True]
    assert (mode(root), mode(folders.own_folder())) == (0o755, 0o700)


@pytest.mark.skipif(sys.platform != "linux", reason="the default folder is another")
def test_the_default_folder_is_closed_if_it_was_left_open(tmp_path, monkeypatch):
    monkeypatch.delenv("JAXAUG_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    (tmp_path / "xdg/jaxaug").mkdir(0o755, parents=True)
    (old := tmp_path / ".cache/jaxaug").mkdir(0o755, parents=True)
    assert there(stored("a")) == [True] and cache_folder() == tmp_path / "xdg/jaxaug"
    assert mode(old) == 0o700
    assert (mode(tmp_path / "xdg"), mode(cache_folder())) == (0o777, 0o700)


def test_a_link_in_the_place_of_the_users_folder_is_not_followed(root, tmp_path):
    root.mkdir(), (elsewhere := tmp_path / "elsewhere").mkdir()
    folders.own_folder().symlink_to(elsewhere)
    assert there(stored("a")) == [False]
    assert not list(elsewhere.iterdir()) and mode(elsewhere) == 0o777


def test_nothing_is_written_to_a_disk_that_cannot_hide_it(root, monkeypatch):
    folders.own_folder().mkdir(0o755, parents=True)
    monkeypatch.setattr(Path, "chmod", lambda *_: None)
    with pytest.raises(PermissionError, match="other users"), entry("a").writing("0"):
        pass
    assert not list(folders.own_folder().iterdir())


def test_opening_a_new_version_deletes_the_old():
    old, other = stored("a"), stored("b")
    assert there(entry("a", 2), old, other) == [False, False, True]


def test_hosts_with_their_own_files_under_one_path_leave_each_others_alone(root, monkeypatch):
    theirs = stored("a")
    monkeypatch.setattr(platform, "node", lambda: "another host")
    assert there(stored("a", 2), theirs) == [True, True]
    for file in root.glob("*/*/*"):
        os.utime(file, (0, 0))
    assert there(entry("a", 2), theirs) == [True, False]


def test_the_entry_that_was_used_longest_ago_goes_first(root):
    a, b, c = map(stored, "abc")
    own = touch(root, "notes.txt") + touch(folders.own_folder(), "notes.txt", f"{b.name}/notes.txt")
    entry("a")
    assert there(a, b, c, stored("d")) == [True, False, True, True]
    assert all(path.exists() for path in own)


def test_what_is_over_the_cap_by_itself_costs_no_other_entry():
    small, large = stored("a"), entry("b")
    large.store(4 * DATA)
    assert large.load() is None and there(small) == [True]


def test_a_leased_entry_stays_until_its_lease_is_dropped():
    a = stored("a")
    lease = Lease({a.name: len(DATA)})
    assert there(a, *[*map(stored, "bcd")]) == [True, False, True, True]
    with pytest.raises(NoRoom, match="other loaders"):
        Lease({"test-other": 3 * len(DATA)})
    del lease
    assert there(stored("e"), a) == [True, False]


def test_a_lease_that_outgrows_its_estimate_stops_at_the_cap(root):
    lease = Lease({(a := entry("a")).name: 1})
    with pytest.raises(NoRoom):
        for part in "0123":
            with a.writing(part) as file:
                file.write(DATA)
    assert lease and [a.path(part).exists() for part in "0123"] == [True, True, True, False]


def test_another_process_holds_its_lease_until_it_is_killed():
    a = stored("a")
    script = "import sys; from jaxaug.data.storage.cache import Lease\n"
    script += "lease = Lease({sys.argv[1]: 1}); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, a.name], **pipes) as other:
        other.stdout.readline()
        assert there(a, *[*map(stored, "bcd")]) == [True, False, True, True]
        other.kill()
    assert there(stored("e"), a) == [True, False]
    assert not list(folders.own_folder().glob("lease-*"))


def test_processes_that_write_and_delete_at_once_read_only_what_is_right(root):
    script = """
from jaxaug.data.storage.cache import Entry
for n in range(400):
    entry, data = Entry("test", n % 5, n // 50), bytes([n % 5, n // 50]) * 5000
    entry.store(data)
    assert entry.load() in (data, None)
"""
    processes = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert 0 < sum(path.stat().st_size for path in root.glob("*/*/*")) <= 35_000


def test_a_cache_that_cannot_be_written_is_read(monkeypatch):
    def read_only(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    stored("a")
    for name in ("open", "mkdir", "chmod", "utime", "unlink"):  # permissions do not stop root
        monkeypatch.setattr(os, name, read_only)
    found = there(entry("a"), stored("b")), Lease({"test-a": 1})
    monkeypatch.undo()
    assert found[0] == [True, False]


@pytest.mark.parametrize("text", ["20G", "-1", "nan", "inf"])
def test_a_cap_that_is_no_size_is_refused(text, monkeypatch):
    monkeypatch.setenv("JAXAUG_CACHE_GB", text)
    with pytest.raises(InputError, match="JAXAUG_CACHE_GB must be a number"):
        entry("a")
