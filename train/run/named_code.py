"""The code that a config names. A stored run's is imported only if the user allows it."""

from collections.abc import Iterator
from typing import Any

from jaxaug.config.imports import names_a_data_set, names_code
from jaxaug.errors import InputError
from jaxaug.train.config import Config


def code_in(config: Config) -> set[str]:
    """All that training by `config` would import."""
    sources = config.data.names("train") + config.data.names("val")
    return {
        *filter(names_code, (config.model.name, config.train.loss)),
        *filter(names_a_data_set, sources),
        *(text for text in _texts(config.augment) if ":" in text),
    }


def not_allowed(name: str) -> InputError:
    return InputError(
        f"The run names the code {name}, and importing that runs it. If you trust it, pass "
        "--allow-code, or allow_code=True."
    )


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
