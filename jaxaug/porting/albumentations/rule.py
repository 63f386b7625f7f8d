"""What a rule is, and the parts that several share."""

from collections.abc import Callable
from typing import Any

import jaxaug as ja
from jaxaug.porting.port import (
    Port,
    call,
    require,
    require_defaults,
)

# By OpenCV's numbers.
_FILTERS = {0: "nearest", 1: "bilinear", 2: "opencv_bicubic", 5: "bilinear", 6: "nearest"}
_OTHER_FILTERS = {3: "cv2.INTER_AREA", 4: "cv2.INTER_LANCZOS4"}

Rule = Callable[[Any, Port, float], Any]
"""Takes a step, and `p` in place of the step's own."""


def renamed(ours: str, only: dict[str, Any] | None = None, **attributes: str) -> Rule:
    """For a transform whose keywords are the step's `attributes`. `only` has those that we lack."""

    def rule(t: Any, port: Port, p: float) -> Any:
        require_defaults(t, **only or {})
        return call(getattr(ja, ours), **{k: getattr(t, x) for k, x in attributes.items()}, p=p)

    return rule


def filter_name(number: int) -> str:
    require(number in _FILTERS, _OTHER_FILTERS.get(number, f"interpolation={number}"))
    return _FILTERS[number]
