"""Reads timm's RandAugment strings, such as "rand-m9-mstd0.5-inc1"."""

import math
import re
from typing import Any

from jaxaug.errors import InputError

_WHOLE, _DECIMAL = r"\d+", r"\d+(?:\.\d*)?"
_FIELDS = {  # timm's prefix: our option, and the form of its value
    "m": ("magnitude", _WHOLE),
    "n": ("num_ops", _WHOLE),
    "p": ("p", _DECIMAL),
    "mstd": ("magnitude_stddev", _DECIMAL),
    "mmax": ("max_magnitude", _WHOLE),
    "inc": ("increasing", "[01]"),
    "t": ("layers", "weights|3aw|3a"),
}
_THREE = "Solarize Desaturate GaussianBlur"
_WEIGHTED: dict[str, dict[float, str]] = {  # weight: the layers that have it
    "weights": {
        3: "Rotate",
        2: "ShearX ShearY",
        1: "TranslateX TranslateY",
        0.25: "Color Sharpness AutoContrast",
        0.05: "Solarize SolarizeAdd Contrast Brightness Equalize Posterize Invert",
    },
    "3aw": {
        6: _THREE,
        3: "Rotate",
        2: "ShearX ShearY",
        1: "Posterize AutoContrast Color Sharpness Contrast Brightness Equalize Invert",
    },
}


def parse_timm(spec: str) -> dict[str, Any]:
    """`RandAugment`'s options. A field that timm would skip in silence is refused."""
    head, *fields = str(spec).split("-")
    if head != "rand":
        raise _malformed(spec, "it must start with 'rand'")
    options: dict[str, Any] = {}
    for field in fields:
        for prefix, (option, form) in _FIELDS.items():
            if match := re.fullmatch(f"{prefix}({form})", field):
                if option in options:
                    raise _malformed(spec, f"{prefix!r} is given twice")
                number = int if form != _DECIMAL else float
                options[option] = match[1] if prefix == "t" else number(match[1])
                break
        else:
            raise _malformed(spec, f"cannot read {field!r}")

    name = options.pop("layers", None)
    options["increasing"] = bool(options.get("increasing") or name)  # named sets always increase
    if name == "3a":
        options["layers"] = _THREE.split()
    elif name:
        pairs = [(layer, w) for w, names in _WEIGHTED[name].items() for layer in names.split()]
        options["layers"], options["weights"] = zip(*pairs, strict=True)
    if options.get("magnitude_stddev", 0) > 100:
        options["magnitude_stddev"] = math.inf
    return options


def _malformed(spec: str, problem: str) -> InputError:
    return InputError(
        f"Malformed timm string {spec!r}: {problem}. Valid: 'rand', then any of -m9, -n2, -p0.5, "
        "-mstd0.5, -mmax15, -inc0 or -inc1, and -tweights, -t3a or -t3aw."
    )
