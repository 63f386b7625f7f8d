"""Typed options, with pydantic's errors turned into one line."""

import json
import typing
from typing import Any, ClassVar, Self

import pydantic

from jaxaug.errors import InputError, brief, suggest

_PROBLEMS_SHOWN = 3


class Schema(pydantic.BaseModel):
    """A frozen set of options that refuses unknown keys."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
    OTHER_NAMES: ClassVar[dict[str, str]] = {}
    """Our key for each name that another library gives it, to suggest in an error."""

    @classmethod
    def parse(cls, values: Any, origin: str) -> Self:
        """Checks `values`. `origin` says in an error where they came from."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            shown = error.errors()[:_PROBLEMS_SHOWN]
            sentences = " ".join(dict.fromkeys(_explain(cls, problem) for problem in shown))
            rest = error.error_count() - len(shown)
            raise InputError(f"{origin}: {sentences}" + f" And {rest} more." * (rest > 0)) from None

    @classmethod
    def parse_stored(cls, text: str | bytes, path: str, newest: int) -> Self:
        """Checks a JSON file that jaxaug wrote, whose `format_version` may be up to `newest`."""
        try:
            version = int((content := json.loads(text))["format_version"])
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(f"{path} is damaged: {error!r}.") from None
        if version > newest:
            found = f"{path} has format version {version}, and this jaxaug reads up to {newest}."
            raise InputError(f"{found} Upgrade jaxaug.")
        return cls.parse(content, path)

    @classmethod
    def taken_from(cls, other: "Schema") -> dict[str, Any]:
        """The values that `other` has for this schema's keys."""
        return {name: getattr(other, name) for name in cls.model_fields}

    def stated(self) -> dict[str, Any]:
        """The values that are not their key's default."""
        fields = type(self).model_fields
        return {name: value for name, value in self if value != fields[name].default}


def _explain(root: type[Schema], problem: Any) -> str:
    path = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        *parents, name = problem["loc"]
        section = _section(root, parents)
        if (ours := section.OTHER_NAMES.get(name)) in section.model_fields:
            return f"unknown key {path!r}. Did you mean {ours!r}? That is its name here."
        return f"unknown key {path!r}. {suggest(name, section.model_fields)}"
    if problem["type"] == "missing":
        return f"{path} is required."
    if problem["type"] == "value_error":
        return f"{path}: {problem['ctx']['error']}".removeprefix(": ")
    return f"{path}: {problem['msg']}, got {brief(problem['input'])}.".removeprefix(": ")


def _section(schema: type[Schema], path: list[Any]) -> type[Schema]:
    for name in (part for part in path if isinstance(part, str)):  # a number indexes a list
        annotation = schema.model_fields[name].annotation
        kinds = [annotation]
        for kind in kinds:
            kinds += typing.get_args(kind)
        schema = next(k for k in kinds if isinstance(k, type(Schema)) and issubclass(k, Schema))
    return schema
