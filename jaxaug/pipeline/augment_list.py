"""A config's `augment` list as transforms."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import dm_pix
import pydantic

import jaxaug
from jaxaug._util import limits
from jaxaug._util.foreign_names import advice_on
from jaxaug.config.imports import imported
from jaxaug.core.node import TAKE_SEVERAL, Trait
from jaxaug.core.other_names import cure_for
from jaxaug.core.transform import Transform
from jaxaug.errors import InputError, check_choice, suggest
from jaxaug.ops.checks import Scalar, check_scalar
from jaxaug.transforms.default_ops import BY_NAME


def _from_pix(function: str, **arguments: Any) -> Transform:
    names = [name for name in dm_pix.__all__ if inspect.isfunction(getattr(dm_pix, name))]
    check_choice("dm_pix function", function, names)
    return jaxaug.from_pix(getattr(dm_pix, function), **arguments)


_NO_TYPES = ("Error", "Layer", "Normalize", "Rng", "Targets", "Transform")
_PUBLIC = {name: getattr(jaxaug, name) for name in dir(jaxaug) if name[0].isupper()}
TYPES: dict[str, Callable[..., Transform]] = {
    **{name: kind for name, kind in _PUBLIC.items() if not name.endswith(_NO_TYPES)},
    "RandAugment.from_timm": jaxaug.RandAugment.from_timm,
    "from_pix": _from_pix,
    **{name: lambda layer=layer: layer for name, layer in BY_NAME.items()},
}
_SCHEDULED = ("magnitude", "magnitude_stddev", "p", "rate")


def chain(
    entries: Sequence[Any], normalize: Transform, num_classes: int | None, progress: Scalar
) -> Transform:
    """The list, with `normalize` ahead of the erasing and mixing that end it, as in timm."""
    if (count := _count(entries)) > limits.TRANSFORMS:
        raise InputError(f"augment has {count} transforms, over the limit of {limits.TRANSFORMS}.")
    built = (build(entry, f"augment.{i}", num_classes, progress) for i, entry in enumerate(entries))
    steps = jaxaug.Chain(*built)._steps
    place = len(steps)
    for i, step in reversed(list(enumerate(steps))):
        if Trait.NEEDS_RANGE in step._traits:  # as all that make views do
            break
        if Trait.MIXES in step._traits or Trait.MOVES_PIXELS not in step._traits:
            place = i
    return jaxaug.Chain(*steps[:place], normalize, *steps[place:])


def _count(entry: Any) -> int:
    if isinstance(entry, dict):
        nested = ("transforms", "transform", "layers")
        return 1 + sum(_count(entry[key]) for key in nested if key in entry)
    return sum(map(_count, entry)) if isinstance(entry, list | tuple) else 1


def build(entry: Any, where: str, num_classes: int | None, progress: Scalar) -> Transform:
    """One entry: a name, or `{type: name, option: value, ...}`. A name may be "module:Class".

    `{start: a, end: b}` in place of a magnitude or probability moves from a to b as `progress`,
    which may be traced, goes from 0 to 1.
    """
    options: Any = {"type": entry} if isinstance(entry, str) else entry
    if not isinstance(options, dict) or "type" not in options:
        raise InputError(f"{where} must be a name, or have a 'type' and options; got {entry!r}.")
    options = dict(options)
    name = options.pop("type")

    def inner(value: Any, *path: object) -> Transform:
        return build(value, ".".join(map(str, (where, *path))), num_classes, progress)

    def member(value: Any, place: int) -> Any:
        if name == "Views" and isinstance(value, dict) and "count" in value:
            rest = {key: x for key, x in value.items() if key != "count"}
            return inner(rest, "transforms", place), value["count"]
        return inner(value, "transforms", place)

    members = options.pop("transforms", []) if name in TAKE_SEVERAL else []
    if not isinstance(members, list):
        raise InputError(f"{where}.transforms must be a list, got {members!r}.")
    members = [member(value, place) for place, value in enumerate(members)]
    if "transform" in options:
        options["transform"] = inner(options["transform"], "transform")
    if isinstance(options.get("layers"), list):
        options["layers"] = [
            layer if isinstance(layer, str) and ":" not in layer else inner(layer, "layers", i)
            for i, layer in enumerate(options["layers"])
        ]
    try:
        if advice := advice_on(str(name)):
            raise InputError(f"Unknown transform {name!r}. {advice}")
        own = ":" in str(name)
        make = _imported(name) if own else TYPES[check_choice("transform", name, TYPES)]
        parameters = _check_options(name, make, options)
        if "num_classes" in parameters:
            own_count = options.setdefault("num_classes", num_classes)
            if isinstance(own_count, int) and own_count < (num_classes or 0):
                raise InputError(f"num_classes is {own_count}, but the data has {num_classes}.")
        for option in _SCHEDULED:
            if isinstance(options.get(option), dict):
                options[option] = _scheduled(option, options[option], progress)
        return make(*members, **options)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _imported(name: Any) -> type[Transform]:
    kind = imported(name)
    if not (isinstance(kind, type) and issubclass(kind, Transform)):
        raise InputError(f"{name!r} is no class that derives from one of jaxaug's transforms.")
    return kind


def _check_options(name: str, make: Any, options: dict[str, Any]) -> dict[str, inspect.Parameter]:
    """Checks the names, and the switches. The transform checks all other values itself."""
    parameters = {} if name in BY_NAME else dict(inspect.signature(make).parameters)
    if name == "RandAugment.from_timm":
        del parameters["options"]
        parameters |= inspect.signature(jaxaug.RandAugment).parameters
    for option, value in options.items():
        if option not in parameters and name != "from_pix":
            cure = cure_for(option, parameters) or suggest(option, parameters)
            raise InputError(f"{name} has no option {option!r}. {cure}")
        if option in parameters and parameters[option].annotation in (bool, "bool"):
            try:
                options[option] = pydantic.TypeAdapter(bool).validate_python(value)
            except pydantic.ValidationError:
                raise InputError(f"{option} must be true or false, got {value!r}.") from None
    for option, parameter in parameters.items():
        named = parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        if named and parameter.default is parameter.empty and option not in options:
            raise InputError(f"{name} needs the option {option!r}.")
    return parameters


def _scheduled(option: str, ends: dict[str, Any], progress: Scalar) -> Scalar:
    if set(ends) != {"start", "end"}:
        raise InputError(f"A schedule for {option} has 'start' and 'end', got {list(ends)}.")
    start, end = (check_scalar(f"{option}.{key}", ends[key]) for key in ("start", "end"))
    return start * (1 - progress) + end * progress
