"""YAML 1.2, in which 1e-3 is a number, read within limits."""

import re
from typing import Any

from ruamel.yaml import YAML, events, nodes
from ruamel.yaml.constructor import SafeConstructor

from jaxaug._util import limits
from jaxaug.errors import InputError, reason_of


class NotYaml(InputError):
    """The text is within the limits, but does not parse."""


class _DatesAsText(SafeConstructor):
    """No option is a date, but a folder may be named like one."""


_DatesAsText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def parse_yaml(
    text: str, origin: str, text_keys: re.Pattern[str] | None = None, key: str = ""
) -> Any:
    """`origin` says in an error where the text came from.

    Under a dotted key that matches `text_keys`, a value stays as it is written: a folder 2024.10
    is not the number 2024.1. `key` is that of the whole text.
    """
    try:
        _check_limits(text, origin)
        reader = YAML(typ="safe", pure=True)
        reader.Constructor = _DatesAsText
        if (root := reader.compose(text)) is None:
            return None
        if text_keys:
            _mark_as_text(root, key, text_keys)
        return reader.constructor.construct_document(root)
    except InputError:
        raise
    except Exception as error:  # a value such as `!!int x` raises what Python's own int() does
        mark = getattr(error, "problem_mark", None)
        where = f"{origin}, line {mark.line + 1}" if mark else origin
        problem = getattr(error, "problem", None) or reason_of(error)
        raise NotYaml(f"{where}: not valid YAML: {problem}.") from None


def _mark_as_text(node: nodes.Node, key: str, text_keys: re.Pattern[str]) -> None:
    if isinstance(node, nodes.MappingNode):
        for name, value in node.value:
            _mark_as_text(value, f"{key}.{name.value}".removeprefix("."), text_keys)
    elif isinstance(node, nodes.SequenceNode):
        for value in node.value:
            _mark_as_text(value, key, text_keys)
    elif text_keys.fullmatch(key) and str(node.tag).endswith((":int", ":float", ":bool")):
        node.tag = "tag:yaml.org,2002:str"


def _check_limits(text: str, origin: str) -> None:
    """Measures what the text would be with its aliases written out, without building that."""
    if len(text) > limits.CONFIG_CHARACTERS:
        raise InputError(f"{origin} has over {limits.CONFIG_CHARACTERS} characters.")
    size, anchored = 0, dict[str, tuple[int, int]]()  # the size and the height of each anchor
    begun: list[list[Any]] = []  # for each open list or section: its anchor, start and height
    for event in YAML(typ="safe", pure=True).parse(text):
        where, height = f"{origin}, line {event.start_mark.line + 1}", 0
        if isinstance(event, events.CollectionStartEvent):
            begun.append([event.anchor, size, 0])
            size += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, start, below = begun.pop()
            anchored[anchor] = size - start, (height := below + 1)
        elif isinstance(event, events.AliasEvent):
            if any(event.anchor == anchor for anchor, _, _ in begun):
                raise InputError(f"{where}: the alias *{event.anchor} holds itself.")
            written_out, height = anchored.get(event.anchor, (0, 0))
            size += written_out
        elif isinstance(event, events.ScalarEvent):
            anchored[event.anchor] = max(1, len(event.value)), 0
            size += anchored[event.anchor][0]
        if begun:
            begun[-1][2] = max(begun[-1][2], height)
        if len(begun) + height > limits.CONFIG_DEPTH:
            raise InputError(f"{where}: nested over {limits.CONFIG_DEPTH} levels deep.")
        if size > limits.CONFIG_CHARACTERS:
            most = limits.CONFIG_CHARACTERS
            raise InputError(f"{where}: its aliases, written out, make over {most} characters.")
