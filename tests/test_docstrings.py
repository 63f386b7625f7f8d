"""Every public name says what it does and what each argument means, with an example that runs."""

import dataclasses
import doctest
import inspect
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from example_data import write_example_data
from support import tiny_config

import jaxaug
from jaxaug.data.options import LoaderOptions
from jaxaug.data.pack import PackSettings
from jaxaug.train.config import load_config
from jaxaug.train.train import train
from jaxaug.viz.explain import Record

pytestmark = pytest.mark.all_platforms

MODULES = (jaxaug, jaxaug.ops, jaxaug.data, jaxaug.pipeline, jaxaug.train)
PUBLIC = {
    f"{module.__name__}.{name}": value
    for module in MODULES
    for name in module.__all__
    if inspect.isclass(value := getattr(module, name)) or inspect.isfunction(value)
}
PUBLIC |= {f.__qualname__: f for f in (Record.replay, jaxaug.RandAugment.from_timm)}
PUBLIC |= {"Transform.__call__": jaxaug.Transform.__call__, "jaxaug.layers": jaxaug.layers}
NEVER_CALLED = (jaxaug.data.Loader, jaxaug.pipeline.Pipeline, jaxaug.train.Run)
NEVER_CALLED += (jaxaug.InputError, jaxaug.layers, jaxaug.Transform)


def documented_arguments(value):
    """`load` has its keywords in groups, after Args."""
    titles = "Args|Batches|Order|Crop|Decoding|Speed"
    sections = re.findall(rf"^(?:{titles}):\n((?: .*\n)+)", inspect.getdoc(value) + "\n", re.M)
    return re.findall(r"^ {4}\**(\w+): \S", "".join(sections), re.M)


@pytest.mark.parametrize("name", PUBLIC)
def test_there_is_a_summary_every_argument_and_an_example(name):
    value = PUBLIC[name]
    assert value.__doc__.partition("\n")[0].endswith(".")
    assert doctest.DocTestParser().get_examples(value.__doc__)
    if value not in NEVER_CALLED:
        arguments = inspect.signature(value).parameters.keys() - {"self"}
        assert sorted(documented_arguments(value)) == sorted(arguments)


def test_every_option_is_a_keyword_of_load_with_the_configs_default():
    keywords = inspect.signature(jaxaug.data.load).parameters
    for name, field in LoaderOptions.model_fields.items():
        assert keywords[name].default == field.default, name
    assert all(f" {name}: " in jaxaug.data.pack.__doc__ for name in PackSettings.model_fields)


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    """A folder with the files that the examples name."""
    return write_example_data(tmp_path_factory.mktemp("examples"))


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name, workplace, monkeypatch):
    monkeypatch.chdir(workplace)
    text = PUBLIC[name].__doc__
    if "runs/a" in text:
        config = tiny_config(workplace / "imagenet" / "train", model="resnet_small")
        train(load_config(config, ["train.steps=1", "data.val=null"]), workplace / "runs" / "a")
    names = {"dataclasses": dataclasses, "jax": jax, "jaxaug": jaxaug, "jnp": jnp, "np": np}
    test = doctest.DocTestParser().get_doctest(text, names | {"__name__": __name__}, name, None, 0)
    assert doctest.DocTestRunner().run(test).failed == 0
