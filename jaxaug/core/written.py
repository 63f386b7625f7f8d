"""Remembers the call that made an object, so that it can be printed as code."""

from typing import Any, Self

_WIDTH, _INDENT = 88, "    "


class Written:
    _written: tuple[tuple[Any, ...], dict[str, Any]]
    """The arguments and the keywords."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        made = super().__new__(cls)
        vars(made)["_written"] = args, kwargs
        return made


def as_code(value: Any, depth: int = 0) -> str:
    """A call that gives an equal object, wherever `jaxaug` and the user's classes are imported."""
    if not isinstance(value, Written):
        if type(value) is tuple and any(isinstance(part, Written) for part in value):
            return f"({', '.join(map(as_code, value))})"
        return repr(value)
    kind, (args, kwargs) = type(value), value._written
    name = getattr(value, "_public_name", None)
    if name:
        return name
    name = "jaxaug." * kind.__module__.startswith("jaxaug.") + kind.__name__
    parts = [as_code(x, depth + 1) for x in args]
    parts += [f"{keyword}={as_code(x, depth + 1)}" for keyword, x in kwargs.items()]
    line, margin = f"{name}({', '.join(parts)})", _INDENT * depth
    if "\n" not in line and len(margin + line) < _WIDTH:
        return line
    return "\n".join([f"{name}(", *(f"{margin}{_INDENT}{part}," for part in parts), f"{margin})"])
