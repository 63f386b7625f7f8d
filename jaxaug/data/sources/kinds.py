"""Picks the class that reads a path or an object, and gives it its options."""

import functools
import os
from collections.abc import Mapping
from typing import Any

import pydantic

import jaxaug.data
from jaxaug.config.schema import Schema
from jaxaug.data.sources.image_folder.source import ImageFolder
from jaxaug.data.sources.items.source import Items
from jaxaug.data.sources.place import Place
from jaxaug.data.sources.source import Source, check_followed
from jaxaug.data.sources.tfds import PREFIX, TFDS
from jaxaug.data.sources.tfrecords.source import TFRecords
from jaxaug.errors import InputError


@functools.cache
def kinds() -> list[type[Source]]:
    """The sources that `jaxaug/data/__init__.pyi` names. None of them imports TensorFlow yet."""
    names = (name for name in dir(jaxaug.data) if name[0].isupper() and name != "Loader")
    return [getattr(jaxaug.data, name) for name in names]


@functools.cache
def with_source_options(schema: type[Schema]) -> Any:
    """`schema` with every source's options beside its own, for where a path picks the class."""
    fields = {name: x for kind in kinds() for name, x in kind.Options.model_fields.items()}
    typed: Any = {name: (field.annotation, field) for name, field in fields.items()}
    return pydantic.create_model(schema.__name__, __base__=schema, **typed)


def source_options(options: Schema) -> dict[str, Any]:
    """The stated ones, of a schema that `with_source_options` has made."""
    names = with_source_options(Schema).model_fields
    return {name: value for name, value in options.stated().items() if name in names}


def open_source(source: Any, options: Mapping[str, Any], usual_split: str = "train") -> Source:
    """Refuses broken entries, and options that the source does not follow."""
    opened = open_unchecked(source, options, usual_split)
    opened.findings.enforce()
    check_followed(options, [opened])
    return opened


def open_unchecked(source: Any, options: Mapping[str, Any], usual_split: str = "train") -> Source:
    """The source takes those of the options that it has. Its `findings` are still to be enforced.

    One that is made already is made again only for other classes, or for another usual split.
    """
    if isinstance(source, Source):
        names = options.get("class_names") or source.options.class_names
        wanted = source.options.for_split(usual_split, class_names=names)
        left_open = source.takes_split and not getattr(wanted, "split", None)
        other_split = left_open and usual_split != source.options._usual_split
        if other_split or names != source.options.class_names:
            return source.unchecked(source.given, wanted)
        return source
    kind: type[Source] = Items
    if isinstance(source, str | os.PathLike):
        kind = _kind_at(source := Place(source), options)
    own = {name: value for name, value in options.items() if name in kind.Options.model_fields}
    return kind.unchecked(source, kind.Options.parse(own, kind.__name__).for_split(usual_split))


def _kind_at(place: Place, options: Mapping[str, Any]) -> type[Source]:
    if place.path.startswith(PREFIX):  # it is no path, so the others must not look there
        return TFDS
    try:
        found = next((kind for kind in kinds() if kind.recognizes(place, options)), None)
    except OSError as error:
        raise InputError(f"Cannot read {place.path}: {error.strerror or error}.") from None
    return found or (ImageFolder if place.is_folder else TFRecords)
