"""MkDocs hooks that add the README, the files that the docs link to, and the API reference."""

import importlib
import inspect
import os
import re
from pathlib import Path
from types import FunctionType
from typing import Any

import griffe
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = ["jaxaug", "jaxaug.data", "jaxaug.ops", "jaxaug.pipeline", "jaxaug.train"]
OUTSIDE_DOCS = ["*.md", "notebooks/*.ipynb", "configs/*.yaml", "configs/*/README.md"]
_LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#]+")
_GROUP = re.compile(r"^(Batches|Order|Crop|Decoding|Speed):$", re.M)  # of `load`'s keywords
_QUOTED_GLOB = re.compile(r'(?<=such as )"[^"]*\*[^"]*"')  # Markdown would take * for emphasis
_NESTED_ENTRY = re.compile(r"^ {8}(\w+): ", re.M)


def on_files(files: Files, config: Any) -> None:
    for pattern in OUTSIDE_DOCS:
        for path in ROOT.glob(pattern):
            files.append(File.generated(config, _in_site(path), abs_src_path=str(path)))
    for package in PACKAGES:
        files.append(File.generated(config, f"reference/{package}.md", content=_reference(package)))


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Links are written for the repository, where docs/ is not the top."""

    def moved(link: re.Match[str]) -> str:
        target = Path(page.file.abs_src_path).parent / link[0]
        return os.path.relpath(_in_site(target.resolve()), Path(page.file.src_uri).parent)

    return _LINK.sub(moved, markdown)


class AsImported(griffe.Extension):
    """Takes signatures and docstrings from the live objects, since many are made at import."""

    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        for package in PACKAGES:
            for value in _public(package):
                top, path = _in_repository(value).split(".", 1)
                if top == pkg.name:
                    _describe(pkg[path], value)


def _describe(entry: Any, value: Any) -> None:
    text = _GROUP.sub(r"Args: \1", inspect.getdoc(value) or "").replace("\nExample:", "\nExamples:")
    text = _NESTED_ENTRY.sub(r"\n        - `\1`: ", text)
    text = _QUOTED_GLOB.sub(r"`\g<0>`", text)
    entry.docstring = griffe.Docstring(text, parent=entry, parser="google")
    entry.docstring.parser_options = {"warn_missing_types": False}
    if entry.is_class:
        for name in _methods(value):
            _describe(entry[name], getattr(value, name))
        entry.members.pop("__init__", None)
        entry.set_member("__init__", entry := griffe.Function("__init__"))
    if "\nArgs:" in text:
        parameters = inspect.signature(value).parameters.values()
        entry.parameters = griffe.Parameters(*map(_parameter, parameters))


def _parameter(live: inspect.Parameter) -> griffe.Parameter:
    text = repr(live.default)
    shown = "..." if len(text) > 60 or "<" in text else text
    kind = griffe.ParameterKind[live.kind.name.lower()]
    default = None if live.default is live.empty else shown
    return griffe.Parameter(live.name, kind=kind, default=default)


def _in_site(path: Path) -> str:
    relative = path.relative_to(ROOT).as_posix().removeprefix("docs/")
    return "index.md" if relative == "README.md" else relative


def _in_repository(value: Any) -> str:
    """`jaxaug.train` is the folder train/."""
    return re.sub(r"^jaxaug\.train\.", "train.", f"{value.__module__}.{value.__qualname__}")


def _public(package: str) -> list[Any]:
    module = importlib.import_module(package)
    values = (getattr(module, name) for name in sorted(module.__all__, key=str.lower))
    return [x for x in values if inspect.isclass(x) or inspect.isfunction(x)]


def _reference(package: str) -> str:
    page = f"# {package}\n\n"
    for value in _public(package):
        page += f"::: {_in_repository(value)}\n    options:\n      members: {_methods(value)}\n\n"
    return page


def _methods(value: Any) -> list[str]:
    """Those with a docstring. A source's are only for the loader, which calls them."""
    own = vars(value) if inspect.isclass(value) and not hasattr(value, "Options") else {}
    named = (name for name in own if name[0] != "_" or name == "__call__")
    methods = (x for x in named if isinstance(own[x], FunctionType | classmethod | property))
    return [x for x in methods if own[x].__doc__]
