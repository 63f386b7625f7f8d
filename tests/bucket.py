"""An fsspec store that can do no more than a bucket: no folders, no append, no rename, no lock."""

import io
import os
from pathlib import Path
from urllib.parse import quote, unquote

import fsspec


def serve(folder, scheme="s3"):
    """From now on, this process's `scheme`:// objects are files in `folder`, named by their key."""
    Bucket.folder, Bucket.protocol = Path(folder), scheme
    fsspec.register_implementation(scheme, Bucket, clobber=True)


def objects(folder):
    return {unquote(file.name): file for file in Path(folder).iterdir() if file.name[0] != "~"}


class Bucket(fsspec.AbstractFileSystem):
    def _file(self, path):
        return self.folder / quote(self._strip_protocol(path), safe="")

    def ls(self, path, detail=True, **options):
        prefix, found = f"{self._strip_protocol(path)}/", {}
        for key in objects(self.folder):
            if key.startswith(prefix):
                name, slash, _ = key.removeprefix(prefix).partition("/")
                found[prefix + name] = "directory" if slash else "file"
        if not found:
            raise FileNotFoundError(path)
        entries = [{"name": name, "type": kind, "size": 0} for name, kind in found.items()]
        return entries if detail else list(found)

    def info(self, path, **options):
        if self._file(path).exists():
            return {"name": path, "type": "file", "size": self._file(path).stat().st_size}
        self.ls(path)
        return {"name": path, "type": "directory", "size": 0}

    def _open(self, path, mode="rb", **options):
        assert mode in ("rb", "wb"), "a bucket cannot append"
        return self._file(path).open("rb") if mode == "rb" else _Upload(self._file(path))

    def _rm(self, path):
        self._file(path).unlink(missing_ok=True)

    def mv(self, *arguments, **options):
        raise AssertionError("a bucket cannot rename")


class _Upload(io.BytesIO):
    """The object appears when it is closed."""

    def __init__(self, file):
        super().__init__()
        self._target = file

    def close(self):
        if not self.closed:
            part = self._target.with_name(f"~{os.getpid()}-{id(self)}")
            part.write_bytes(self.getvalue())
            part.rename(self._target)
        super().close()
