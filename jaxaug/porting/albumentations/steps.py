"""Converts any step of Albumentations, and has the rules for those that hold others."""

import functools
import sys
from typing import Any

import jaxaug as ja
from jaxaug.porting.albumentations import geometry, pixels
from jaxaug.porting.albumentations.rule import Rule
from jaxaug.porting.port import (
    Port,
    Steps,
    as_one,
    call,
    in_order,
    require,
    require_defaults,
    sometimes,
    unless_equal,
)

_BOX_FORMATS = {
    "pascal_voc": {"box_format": "xyxy", "box_units": "pixels"},
    "coco": {"box_format": "xywh", "box_units": "pixels"},
    "yolo": {"box_format": "cxcywh", "box_units": "fractions"},
    "albumentations": {"box_format": "xyxy", "box_units": "fractions"},
}


def converted(step: Any, port: Port, forced: bool = False) -> Steps:
    """A `forced` step is applied whatever its `p`, as the options of `OneOf` are."""

    def rule() -> Any:
        version = sys.modules["albumentations"].__version__
        require(version.startswith("2."), f"it is of Albumentations {version}, and not of 2")
        name, p = type(step).__name__, 1.0 if forced else step.p
        require(type(step).__module__.startswith("albumentations.") and name in RULES, "")
        return RULES[name](step, port, p)

    return port.attempt(step, rule)


def _members(t: Any, port: Port) -> Steps:
    return in_order(x for member in t.transforms for x in converted(member, port))


def _options(t: Any, port: Port, forced: bool) -> Steps:
    return [as_one(converted(member, port, forced)) for member in t.transforms]


def _compose(t: Any, port: Port, p: float) -> Steps:
    for name, kind in t.additional_targets.items():
        port.attempt(t, functools.partial(_add_target, port, name, kind))
    if boxes := t.processors.get("bboxes"):
        port.attempt(boxes.params, lambda: _read_boxes(boxes.params, port))
    if points := t.processors.get("keypoints"):
        port.attempt(points.params, lambda: require_defaults(points.params, format="xy"))
    return sometimes(_members(t, port), p)


def _add_target(port: Port, name: str, kind: str) -> None:
    require(kind in ("image", "mask"), f"the additional target {name!r} of {kind}")
    port.targets[f"{kind}s"] = (*port.targets.get(f"{kind}s", ()), name)


def _read_boxes(params: Any, port: Port) -> None:
    require_defaults(params, max_accept_ratio=None, min_height=params.min_width)
    port.targets |= _BOX_FORMATS[params.format]
    port.targets |= {"min_box_share": params.min_visibility, "min_box_side": params.min_width}
    port.targets["min_box_area"] = params.min_area


def _one_of(t: Any, port: Port, p: float) -> Any:
    weights = unless_equal(member.p for member in t.transforms)
    options = _options(t, port, forced=True)
    return call(ja.OneOf, *options, weights=weights, p=p)


def _one_or_other(t: Any, port: Port, p: float) -> Any:
    first, *_, last = _options(t, port, forced=True)
    return call(ja.OneOf, first, last, weights=(t.p, 1 - t.p))


def _some_of(t: Any, port: Port, p: float) -> Steps:
    """It cannot be forced."""
    options = _options(t, port, forced=False)
    require_defaults(t, replace=False)
    if type(t).__name__ == "SomeOf":
        return sometimes([call(ja.SomeOf, *options, n=t.n)], t.p)
    require_defaults(t, n=len(options))
    return sometimes([ja.RandomOrder(*options)], t.p)


RULES: dict[str, Rule] = {
    "Compose": _compose,
    "ReplayCompose": _compose,
    "Sequential": lambda t, port, p: sometimes(_members(t, port), p),
    "OneOf": _one_of,
    "OneOrOther": _one_or_other,
    "SomeOf": _some_of,
    "RandomOrder": _some_of,
    "NoOp": lambda t, port, p: None,
    "ToTensorV2": lambda t, port, p: None,
    **geometry.RULES,
    **pixels.RULES,
}
