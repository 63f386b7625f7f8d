"""Pins the names, signatures, flags and config keys that users' programs are written against.

Run as a script, it adds what is new to public_api.txt.
"""

import argparse
import dataclasses
import inspect
import pkgutil
import re
import typing
from pathlib import Path

import pydantic
import pytest

import jaxaug
from jaxaug.cli.main import _parser
from jaxaug.data.checking import Report
from jaxaug.data.options import PackSettings
from jaxaug.train.config import Config
from jaxaug.viz.explain import Record

PINNED = Path(__file__).with_name("public_api.txt")
RETURNED = (jaxaug.data.Loader, jaxaug.pipeline.Pipeline, jaxaug.train.Run, Record, Report)
EXTENDED = (jaxaug.GeometricTransform, jaxaug.ColorTransform, jaxaug.BatchTransform, jaxaug.Rng)
RELEASED_IN = {
    "pipeline.grid": "grid",
    "pipeline.photos": "sample_photos",
    "pipeline.placement": "prefetch",
    "policies.explain": "explain Record",
    "policies.random_layers": "augment_batch",
    "transforms.base": "Transform",
    "transforms.crops": "RandomCrop RandomBoxCrop RandomResizedCrop Resize",
    "transforms.inverse": "invert invert_batch",
    "transforms.targets": "Targets",
}


def shown(value):
    if isinstance(value, jaxaug.Transform):
        return value.name
    return f"({', '.join(map(shown, value))})" if isinstance(value, tuple) else repr(value)


class Default:
    def __init__(self, value):
        self.value = value

    def __repr__(self):
        return shown(self.value)


def signature(function):
    parameters = [
        p.replace(
            annotation=p.empty, default=p.empty if p.default is p.empty else Default(p.default)
        )
        for p in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(parameters))


def members(kind, where):
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    attributes = re.findall(r"self\.(\w+)(?:: .*|, \S+)? = ", inspect.getsource(kind))
    for name in sorted({*vars(kind), *attributes, *(field.name for field in fields)}):
        member = getattr(kind, name, None)
        if not name.startswith("_"):
            yield f"{where}.{name}{signature(member) if inspect.isfunction(member) else ''}"


def names(module):
    for name in sorted(module.__all__):
        value, where = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.ismodule(value):
            yield from names(value)
        elif value in (*RETURNED, jaxaug.InputError, jaxaug.Transform):  # users make none of these
            yield where
        elif inspect.isclass(value) or inspect.isfunction(value):
            yield where + signature(value)
        else:
            yield f"{where} = {shown(value)}"


def keys(model, where):
    for name, field in model.model_fields.items():
        kinds = (field.annotation, *typing.get_args(field.annotation))
        sections = [k for k in kinds if inspect.isclass(k) and issubclass(k, pydantic.BaseModel)]
        choices = [typing.get_args(k) for k in kinds if typing.get_origin(k) is typing.Literal]
        if sections:
            yield from keys(sections[0], f"{where}{name}.")
        else:
            default = shown(field.get_default(call_default_factory=True))
            yield f"{where}{name} = {default}" + "".join(f" of {shown(c)}" for c in choices)


def flags():
    [commands] = [a for a in _parser()._actions if isinstance(a, argparse._SubParsersAction)]
    yield from (f"jaxaug {flag}" for a in _parser()._actions[1:] for flag in a.option_strings)
    for command, parser in commands.choices.items():
        for action in parser._actions[1:]:
            name = " ".join(action.option_strings) or action.metavar
            yield f"jaxaug {command} {name}" + (" (required)" if action.required else "")


def public_api():
    yield from names(jaxaug)
    yield f"jaxaug.__version__: {type(jaxaug.__version__).__name__}"
    yield "jaxaug.RandAugment.from_timm" + signature(jaxaug.RandAugment.from_timm)
    yield "jaxaug.Transform.__call__" + signature(jaxaug.Transform.__call__)
    for kind in EXTENDED:
        methods = inspect.getmembers(kind, inspect.isfunction)
        yield from (f"{kind.__name__}.{k}{signature(v)}" for k, v in methods if k[0] != "_")
    for kind in RETURNED:
        yield from members(kind, kind.__name__)
    yield from flags()
    yield from keys(Config, "config ")
    yield from keys(PackSettings, "pack ")
    yield from (
        f"shipped {p.stem}" for p in sorted(Path(__file__).parents[1].glob("configs/*.yaml"))
    )


def split(line):
    """A line up to its signature's keyword-only parameters, and the set of those."""
    start, _, keywords = line.removesuffix(")").partition("*, ")
    return start.removesuffix(", "), set(re.findall(r"(?:\(.*?\)|[^, ])+", keywords))


def still_holds(line, present):
    """A signature also holds if it has only gained keywords with defaults, in any order."""
    key, _, choices = line.partition(" of (")
    if choices:  # and a config key if it has only gained choices
        offered = (x.partition(" of (")[2] for x in present if x.startswith(f"{key} of ("))
        return any({*re.findall("'.*?'", choices)} <= {*re.findall("'.*?'", x)} for x in offered)
    start, keywords = split(line)
    return any(
        start == now and keywords <= more and all("=" in each for each in more - keywords)
        for now, more in map(split, present)
    )


def unpinned():
    pinned = list(map(split, PINNED.read_text().splitlines()))
    return [line for line in public_api() if split(line) not in pinned]


def test_all_that_was_pinned_still_holds():
    present = set(public_api())
    assert [x for x in PINNED.read_text().splitlines() if not still_holds(x, present)] == []


@pytest.mark.parametrize("now", ["f(a, *, b=(1, 3))", "f(*, a, b=(1, 2))", "f(a, *, b=(1, 2), c)"])
def test_a_changed_signature_does_not_hold(now):
    assert still_holds("f(a, *, b=(1, 2))", ["f(a, *, c=0, b=(1, 2))"])
    assert not still_holds("f(a, *, b=(1, 2))", [now])


def test_a_key_may_gain_a_choice_but_not_lose_one():
    assert still_holds("k = 'a' of ('a', 'b')", ["k = 'a' of ('a', 'c', 'b')"])
    assert not still_holds("k = 'a' of ('a', 'b')", ["k = 'a' of ('a', 'c')"])
    assert not still_holds("k = 'a' of ('a', 'b')", ["k = 'b' of ('a', 'b')"])


@pytest.mark.parametrize("path", RELEASED_IN)
def test_a_name_still_imports_from_the_module_that_it_was_released_in(path):
    for name in RELEASED_IN[path].split():
        assert pkgutil.resolve_name(f"jaxaug.{path}:{name}") is getattr(jaxaug, name, Record)


def test_all_of_the_public_interface_is_pinned():
    assert unpinned() == []


if __name__ == "__main__":
    PINNED.write_text(PINNED.read_text() + "".join(f"{line}\n" for line in unpinned()))
