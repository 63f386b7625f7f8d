"""run.json: what a run is, and the code that it names, which is imported only if allowed."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from jaxaug.config.imports import names_a_data_set, names_code
from jaxaug.config.schema import Schema
from jaxaug.errors import InputError
from jaxaug.train.config import Config
from jaxaug.train.run import migration, store
from jaxaug.train.run.workdir import METRICS, RUN, check_free

FORMAT_VERSION = 3


class RunInfo(Schema):
    format_version: int = FORMAT_VERSION
    first_format_version: int = 1
    class_names: list[str]
    label_type: Literal["class", "multi", "float"] = "class"
    fingerprints: dict[str, str]
    """Of each split. They are compared only where there is no inventory, as in format 1."""
    config: Config

    @property
    def began_in_an_old_format(self) -> bool:
        return self.first_format_version <= migration.LAST_OLD_FORMAT


def read_run(workdir: store.Place) -> RunInfo:
    """The config of an older format comes as `migration` restates it."""
    text, path = store.read(workdir / RUN), str(workdir / RUN)
    if not text:
        raise InputError(f"{workdir} holds no run: it has no {RUN}.")
    try:
        content: dict[str, Any] = json.loads(text)
        if int(content["format_version"]) <= migration.LAST_OLD_FORMAT:
            text = json.dumps(migration.run_json(content)).encode()
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        raise InputError(
            f"{path} is damaged, or jaxaug did not write it. Give another workdir."
        ) from None
    return RunInfo.parse_stored(text, path, FORMAT_VERSION)


def read_begun_run(workdir: store.Place) -> RunInfo | None:
    """None unless the workdir has results, which only the same run may add to.

    Refuses a workdir in which a run would replace the files of another tool.
    """
    if not store.read(workdir / RUN):
        check_free(workdir)
        return None
    run = read_run(workdir)
    saved = any(place.name[0].isdigit() for place in store.children(workdir / "checkpoints"))
    return run if saved or store.read(workdir / METRICS) else None


def write_run(workdir: store.Place, run: RunInfo) -> None:
    text = json.dumps(run.model_dump(), indent=1).encode() + b"\n"
    if text != store.read(workdir / RUN):
        store.write(workdir / RUN, text)


def another_run(
    workdir: store.Place, reasons: Sequence[str], cure: str = "undo that to resume it"
) -> InputError:
    return InputError(
        f"{workdir} holds another run: {'; '.join(reasons)}. Use a new workdir, or {cure}."
    )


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
