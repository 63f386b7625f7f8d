"""Runs notebooks and stores their output in them: python scripts/run_notebooks.py notebooks/*"""

import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def executed(
    path: Path, folder: Path, checks: str = "", **settings: object
) -> nbformat.NotebookNode:
    """Runs a notebook in `folder`, and then the code `checks`. Any error is raised.

    `settings` replace its constants, such as `STEPS`, or the `SOURCE` to install jaxaug from.
    """
    notebook = nbformat.read(path, as_version=4)
    for name, value in settings.items():
        [cell] = [cell for cell in notebook.cells if re.search(f"(?m)^{name} = ", cell.source)]
        cell.source = re.sub(f"(?m)^{name} = .*", f"{name} = {value!r}", cell.source)
    if checks:
        notebook.cells.append(nbformat.v4.new_code_cell(checks))
    client = NotebookClient(notebook, record_timing=False, resources={"metadata": {"path": folder}})
    return client.execute(cleanup_kc=True)


def tidy(notebook: nbformat.NotebookNode) -> None:
    """Keeps the smaller form of each picture, and drops progress bars and this machine's speed."""
    notebook.metadata.language_info = {"name": "python"}
    notebook.metadata.pop("widgets", None)
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        timed = "perf_counter" in cell.source
        cell.outputs = [out for out in cell.outputs if out.get("name") != "stderr" and not timed]
        for data in (out.data for out in cell.outputs if "image/jpeg" in out.get("data", {})):
            del data[max(("image/jpeg", "image/png"), key=lambda kind: len(data[kind]))]


if __name__ == "__main__":
    for file in map(Path, sys.argv[1:]):
        with tempfile.TemporaryDirectory() as scratch:
            result = executed(file, Path(scratch))
        tidy(result)
        nbformat.write(result, file)
