"""timm's ResNet and ViT weights, from Hugging Face or a safetensors file, without PyTorch."""

import json
import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy

from jaxaug._util.files import read_text
from jaxaug._util.versions import importing_flax
from jaxaug.errors import InputError
from jaxaug.train.models.model import Weights
from jaxaug.transforms.imagenet import IMAGENET_MEAN, IMAGENET_STD

with importing_flax():
    from jaxaug.train.models import vit
    from jaxaug.train.models.resnet import LAYOUTS

_NAMES = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}
_HEAD = "fc"
# Others, such as resnetblur18, have the same tensors, but other strides or activations.
_PLAIN = re.compile(
    r"(tv_|ssl_|swsl_|gluon_)?resnet(18|34|50|101)(_v1b)?"
    r"|(vit|deit)_(tiny|small|base)_patch16_\d+(_in21k|_dino|_sam)?"
)
_HARMLESS_ARGUMENTS = {"num_classes", "in_chans", "img_size", "drop_rate", "drop_path_rate"}
_RENAMED = {
    r"^blocks\.": "block",
    r"\.mlp\.": ".",
    r"\.attn\.proj\.": ".attention.out.",
    r"^patch_embed\.proj\.": "embedding.",
    r"^head\.": "fc.",
}


class TimmWeights:
    """`name` is a file, or a repository such as "timm/resnet18.a1_in1k", which is downloaded."""

    def __init__(self, name: str) -> None:
        self._name = name
        path = Path(name).expanduser()
        if not path.is_file():
            path = _download(name)
        try:
            self._tensors = safetensors.numpy.load_file(path)
        except (safetensors.SafetensorError, TypeError) as error:
            raise InputError(f"{path} is not a readable safetensors file: {error}") from None
        self._card = path.with_name("config.json")
        if "cls_token" in self._tensors:
            self.model_name = _vit_name(name, self._tensors)
            self._tensors = _renamed_vit(self._tensors)
        elif f"{_HEAD}.weight" in self._tensors:
            self.model_name = self._resnet_name()
        else:
            raise InputError(f"{name} is not a timm ResNet or ViT: no fc.weight or cls_token.")
        self.num_classes = len(self._tensors.get(f"{_HEAD}.weight", ()))
        stated = self._read_card(lambda card: (card.get("architecture"), card.get("model_args")))
        architecture, arguments = stated or (None, None)
        changed = {*(arguments or ())} - _HARMLESS_ARGUMENTS
        if changed or (architecture and not _PLAIN.fullmatch(str(architecture))):
            more = f" with {', '.join(sorted(changed))} set" * bool(changed)
            raise InputError(
                f"{name} is a {architecture}{more}, which computes otherwise than the "
                f"{self.model_name} that its tensors fit. Only plain ResNets and ViTs load."
            )

    def _read_card(self, read: Callable[[Any], Any]) -> Any:
        """Takes something from timm's config.json. None if that is not beside the file."""
        try:
            return read(json.loads(read_text(self._card))) if self._card.is_file() else None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{self._card} is not timm's config.json: {error!r}.") from None

    def _resnet_name(self) -> str:
        blocks = {tuple(k.split(".")[:2]) for k in self._tensors if k.startswith("layer")}
        depths = tuple(sum(stage == f"layer{i}" for stage, _ in blocks) for i in range(1, 5))
        shape = depths, "layer1.0.conv3.weight" in self._tensors
        name = next((name for name, layout in LAYOUTS.items() if layout[:2] == shape), None)
        if name is None:
            raise InputError(f"{self._name} is none of the ResNets {', '.join(LAYOUTS)}.")
        return name

    def config(self) -> dict[str, Any]:
        """The model's name and, where timm's config.json is beside the file, its preprocessing."""

        def preprocessing(content: Any) -> dict[str, Any]:
            card = content["pretrained_cfg"]
            data = {"size": card["input_size"][1:], "crop_fraction": card["crop_pct"]}
            data["interpolation"] = card["interpolation"]
            return {"normalize": {"mean": card["mean"], "std": card["std"]}, "data": data}

        return {"model": {"name": self.model_name}} | (self._read_card(preprocessing) or {})

    def normalize(self) -> dict[str, Any]:
        """The mean and std that the weights were trained with."""
        if stated := self.config().get("normalize"):
            return stated
        if self.model_name in LAYOUTS:
            return {"mean": IMAGENET_MEAN, "std": IMAGENET_STD}
        raise InputError(
            f"{self._name} has no config.json beside it, and timm's ViTs differ in how they "
            "normalise. Set normalize.mean and normalize.std to those of these weights."
        )

    def fill(
        self, template: Weights, *, new_head: bool, size: tuple[int, int] = (224, 224)
    ) -> Weights:
        """`template` with these weights in it. With `new_head`, its own last layer stays."""
        unused = {k for k in self._tensors if not k.endswith("num_batches_tracked")}
        misfit = f"{self._name} does not fit the model"
        cure = f"It is a {self.model_name} by its layers: check model.name."

        def look_up(path: Any, leaf: Any) -> Any:
            *layers, kind = (entry.key for entry in path[1:])
            name = ".".join([*layers, _NAMES.get(kind, kind)])
            unused.discard(name)
            if new_head and layers == [_HEAD]:
                return leaf
            if (tensor := self._tensors.get(name)) is None:
                raise InputError(f"{misfit}: {name} is missing. {cure}")
            if name == "pos_embed":
                tensor = positions_for(tensor, size)
            elif tensor.ndim == 4:
                if leaf.shape[2] == 1 and tensor.shape[1] == 3:  # for grey images, as timm does it
                    tensor = tensor.sum(axis=1, keepdims=True)
                tensor = tensor.transpose(2, 3, 1, 0)
            elif tensor.ndim == 2:
                tensor = tensor.T
            if ".attention." in name and tensor.size == leaf.size:  # Flax has an axis of heads
                tensor = tensor.reshape(leaf.shape)
            if tensor.shape != leaf.shape:
                raise InputError(f"{misfit}: {name} is {tensor.shape}, not {leaf.shape}. {cure}")
            return np.ascontiguousarray(tensor, np.float32)

        weights = jax.tree.map_with_path(look_up, template)
        if unused:
            raise InputError(f"{misfit}, which has no {min(unused)}. {cure}")
        return weights


def _download(name: str) -> Path:
    if name.endswith(".safetensors") or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
        raise InputError(
            f"There is no file or run {name}. A repository is named like timm/resnet18.a1_in1k."
        )
    import huggingface_hub

    try:
        huggingface_hub.hf_hub_download(name, "config.json")
        return Path(huggingface_hub.hf_hub_download(name, "model.safetensors"))
    except Exception as error:  # the hub's own errors, and those of its HTTP library
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot download {name} from Hugging Face: {reason}") from None


def _vit_name(name: str, tensors: Mapping[str, np.ndarray]) -> str:
    width = tensors["cls_token"].shape[-1]
    depth = len({key.split(".")[1] for key in tensors if key.startswith("blocks.")})
    ours = {key: layout for key, layout in vit.LAYOUTS.items() if not layout.plain}
    for key, layout in ours.items():
        if layout == vit.Layout(width, layout.heads, depth, plain=False):
            return key
    raise InputError(f"{name} has {depth} blocks of width {width}, as none of {', '.join(ours)}.")


def _renamed_vit(tensors: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Also splits each block's one matrix of queries, keys and values."""
    result = {}
    for key, tensor in tensors.items():
        for theirs, ours in _RENAMED.items():
            key = re.sub(theirs, ours, key)
        if ".attn.qkv." in key:
            for part, own in zip(("query", "key", "value"), np.array_split(tensor, 3), strict=True):
                result[key.replace(".attn.qkv.", f".attention.{part}.")] = own
        else:
            result[key] = tensor
    return result


def positions_for(learnt: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The square grid of learnt positions, resized for images of `size` as timm does it."""
    side, width = math.isqrt(learnt.shape[1] - 1), learnt.shape[2]
    if side * side + 1 != learnt.shape[1]:
        return learnt
    grid = learnt[0, 1:].reshape(side, side, width)
    wanted = size[0] // vit.PATCH, size[1] // vit.PATCH, width
    grid = np.asarray(jax.image.resize(grid.astype(np.float32), wanted, "cubic"))
    return np.concatenate([learnt[:, :1], grid.reshape(1, -1, width)], axis=1)
