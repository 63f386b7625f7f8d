"""Rewrites what a run of format 1 or 2 stored, so that it states what that run did.

Defaults have changed since, and such a run goes on as it began. This imports no JAX.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

import jaxaug
from jaxaug.config.imports import names_code
from jaxaug.data import order
from jaxaug.errors import InputError
from jaxaug.train.config import Config

if TYPE_CHECKING:
    from jaxaug.data.loader import Loader

LAST_OLD_FORMAT = 2
MAY_BE_STATED_LATER = ("data.pixel_range", "data.box_format", "data.fields", "targets")
"""These were guessed from the data, so only the user can state them, once the loader asks."""

_DEFAULTS_IN_AUGMENT: dict[str, dict[str, Any]] = {
    "ColorJitter": {
        **dict.fromkeys(("brightness", "contrast", "saturation"), 0.2),
        "hue": 0.05,
        "random_order": False,
    },
    "RandomAffine": {"interpolation": "bilinear", "fill": 128},
    "RandomErasing": {"area": [0.02, 1 / 3], "aspect": [0.3, 1 / 0.3]},
    "RandomZoomOut": {"keep_size": True},
    "Resize": {"mode": "stretch"},
}


def run_json(content: dict[str, Any]) -> dict[str, Any]:
    return content | {"config": config(content["config"], content.get("label_type", "class"))}


def config(values: dict[str, Any], label_type: str) -> dict[str, Any]:
    """`values` are a stored config, or the keys that the command which began the run gave."""
    data = {"background": None, "exif": True} | values.get("data", {})
    data["split"] = "all"  # a column or an option of that name had no effect
    if data.get("val"):
        data["val_split"] = "all"
        for name in ("root", "mask_root"):
            data[f"val_{name}"] = data.get(f"val_{name}") or data.get(name)
    if not data.get("eval_crop"):
        followed = data.get("crop") in ("fixed", "letterbox", "stretch")
        data["eval_crop"] = data["crop"] if followed else "resize_center"
    # Stated, it settles labels that would now be refused as doubtful.
    data["label_type"] = data.get("label_type") or label_type
    if data.get("fields") is None and not names_code(values.get("train", {}).get("loss")):
        data["fields"] = []  # only a loss of the user's own reads them
    return values | {
        "data": data,
        "optimizer": {"decay": "kernels", "trust_ratio": "all"} | values.get("optimizer", {}),
        "augment": [_entry(entry) for entry in values.get("augment", ())],
        "targets": {},  # the trainer did not read them
    }


def inventory(arrays: dict[str, np.ndarray], data: Any, label_type: str) -> dict[str, np.ndarray]:
    """One split's arrays. `data` is that section of the run's config."""
    size, labels = int(arrays["size"]), arrays["labels"]
    if label_type != "class" or len(labels) != size:  # only the classes of files were stored
        labels = np.full(size, -1, np.int32)
    return arrays | {"labels": labels, "held_out": held_out(data, size)}


def held_out(data: Any, size: int) -> np.ndarray:
    """`val_fraction` chose among the examples, even where several of them were one file."""
    return order.split(size, data.val_fraction or 0, data.split_seed)[1]


def with_pixel_range(config: Config, loader: "Loader") -> Config | None:
    """The config with the old scale, if the run's 16-bit images are too dim to be taken unasked.

    Only the data can tell this: the same range would blacken a run's float images.
    """
    if config.data.pixel_range:
        return None
    alone: dict[str, Any] = {"shard_index": 0, "shard_count": 1, "prefetch": 0}
    try:
        next(iter(jaxaug.data.load(loader.source, batch_size=8, size=8, training=False, **alone)))
    except InputError as error:
        if "16-bit integer" in str(error) and "pixel_range" in str(error):
            return config.with_data(pixel_range=(0.0, 65535.0))
    return None


def _entry(entry: Any) -> Any:
    """One of `augment`, with those inside it."""
    if isinstance(entry, str) and entry not in _DEFAULTS_IN_AUGMENT:
        return entry
    options: dict[str, Any] = {"type": entry} if isinstance(entry, str) else dict(entry)
    name = options.get("type", "")
    if "transform" in options:
        options["transform"] = _entry(options["transform"])
    if isinstance(options.get("transforms"), list):
        options["transforms"] = [_entry(x) for x in options["transforms"]]
    if isinstance(options.get("layers"), list):  # a name there is of a policy's own table
        options["layers"] = [x if isinstance(x, str) else _entry(x) for x in options["layers"]]
    if name == "RandomAffine":
        if isinstance(degrees := options.get("degrees"), list):
            options["degrees"] = [-end for end in reversed(degrees)]
        if isinstance(options.get("translate"), list):
            shift = options.pop("translate")
            options = _with_defaults(options, {"translate_x": shift, "translate_y": shift})
    if name in ("Pad", "RandomCrop") and np.shape(options.get("padding", 0)) == (4,):
        top, bottom, left, right = options["padding"]
        options["padding"] = [left, top, right, bottom]
    threshold = options.get("threshold") if name == "Solarize" else None
    if isinstance(threshold, float | list) and 0 < np.max(threshold) <= 1:
        options["threshold"] = 1  # it was a level of 0..255, and is now a share
    return _with_defaults(options, _DEFAULTS_IN_AUGMENT.get(name, {}))


def _with_defaults(options: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    return options | {key: value for key, value in defaults.items() if options.get(key) is None}
