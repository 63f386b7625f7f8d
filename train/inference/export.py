"""A run's model as files that need no jaxaug: its weights, and a function from pixels to logits."""

import json
from pathlib import Path
from typing import Any

import jax
import jax.export
import jax.numpy as jnp
import numpy as np
import safetensors.numpy

import jaxaug
from jaxaug._util.files import new_folder
from jaxaug.data.options import CROPS
from jaxaug.errors import InputError
from jaxaug.train.inference.trained_model import Run
from jaxaug.train.run.checkpoints import by_path

_PLATFORMS = ("cpu", "cuda", "rocm", "tpu")
_LARGEST_FUNCTION = 2**31 - (16 << 20)  # bytes of weights; its file is a flatbuffer


def export(run: Run, out: str | Path) -> None:
    """Writes model.safetensors, model.jaxexport and config.json into the new folder `out`."""
    arrays = {key: np.asarray(leaf, order="C") for key, leaf in by_path(run.weights).items()}
    if sum(array.nbytes for array in arrays.values()) > _LARGEST_FUNCTION:
        raise InputError("The weights are over the 2 GiB that a jax.export function can hold.")
    description = _description(run)
    with new_folder(out) as folder:
        metadata = {key: json.dumps(value) for key, value in description.items()}
        (folder / "model.safetensors").write_bytes(safetensors.numpy.save(arrays, metadata))
        (folder / "model.jaxexport").write_bytes(_function(run).serialize())
        (folder / "config.json").write_text(json.dumps(description, indent=1) + "\n")


def _description(run: Run) -> dict[str, Any]:
    options = run.config.data.options(training=False)
    options["crop"] = options["crop"] or "resize_center"
    names = {"size", "channels", "crop", *CROPS[options["crop"]].model_fields} - {"padding"}
    names |= {"interpolation", "antialias", "exif", "background", "pixel_range"}
    return {
        "model": run.config.model.model_dump(include={"name", "library", "options"}),
        "step": run.step,
        "precision": run.config.precision,
        "label_type": run.label_type,
        "class_names": run.class_names,
        "preprocessing": {name: options.get(name) for name in sorted(names)},
        "normalize": run.config.normalize.model_dump(),
    }


def _function(run: Run) -> jax.export.Exported:
    config = run.config

    def logits(image: jax.Array) -> jax.Array:
        normalize: jaxaug.Transform = config.normalize.transform()
        image = normalize(jax.random.key(0), image, policy=config.policy)
        return run.model.apply(run.weights, image[None], False)[0][0]

    # Under vmap, the model sees one image, and need not cope with a batch size that is a symbol.
    [count] = jax.export.symbolic_shape("batch")
    pixels = jax.ShapeDtypeStruct((count, *config.blank_images().shape[1:]), jnp.uint8)
    return jax.export.export(jax.jit(jax.vmap(logits)), platforms=_PLATFORMS)(pixels)
