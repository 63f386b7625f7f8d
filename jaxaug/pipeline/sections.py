"""The sections of a config that make a loader and its transform, and what is built from them.

JAX is imported only where it is used, so that a mistyped key is answered at once.
"""

import contextlib
import dataclasses
import math
import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import pydantic
from pydantic import Field

import jaxaug
from jaxaug import limits
from jaxaug.data.options import Interpolation, LoaderOptions, Size, Sizes, SourceOptions, stages_of
from jaxaug.errors import InputError, check_choice, users_exception
from jaxaug.importing import data_set
from jaxaug.pipeline.config_file import shipped_folder
from jaxaug.schema import Schema
from jaxaug.transforms.imagenet import IMAGENET_MEAN, IMAGENET_STD

if TYPE_CHECKING:
    import jax
    import jmp

    from jaxaug.core.transform import Transform
    from jaxaug.data.loader import Loader
    from jaxaug.data.sources.base import Source
    from jaxaug.ops.checks import Scalar

_SHIPPED = "shipped:"
Steps = Annotated[int, Field(ge=1, le=limits.STEPS)]
SourceName = Annotated[str, Field(coerce_numbers_to_str=True)]


class DataConfig(LoaderOptions):
    train: SourceName | None = None
    val: SourceName | None = None
    class_names: list[SourceName] | None = None
    size: Sizes = (224, 224)
    eval_size: Size | None = None
    eval_crop: Literal["resize_center", "fixed", "letterbox", "stretch"] | None = None
    eval_interpolation: Interpolation | None = None
    val_root: str | None = None
    val_mask_root: str | None = None
    val_split: str | None = None

    @pydantic.model_validator(mode="after")
    def _one_validation_split(self) -> Self:
        if self.val and self.val_fraction:
            raise ValueError("give val or val_fraction, not both.")
        return self

    @property
    def has_val(self) -> bool:
        return bool(self.val or self.val_fraction)

    @property
    def last_size(self) -> tuple[int, int]:
        return stages_of(self.size)[-1].size

    def options(self, training: bool) -> dict[str, Any]:
        """What `jaxaug.data.load` takes from this section."""
        options = LoaderOptions.taken_from(self)
        if training:
            return options | {"size": self.size}
        same = self.crop if self.crop in ("fixed", "letterbox", "stretch") else None
        options |= {"size": self.eval_size or self.last_size, "crop": self.eval_crop or same}
        options["interpolation"] = self.eval_interpolation or self.interpolation
        options["mask_root"] = self.val_mask_root or self.mask_root
        options["split"] = self.split if self.val_fraction else self.val_split
        return options | {"root": self.val_root or self.root, "read_block": None, "views": None}

    def loader(self, training: bool, source: "Source | None" = None, **arguments: Any) -> "Loader":
        """`source` is one that `open` has given already."""
        if source is None:
            source = self.open(training, arguments.get("class_names"))
        options = self.options(training)
        if source.has_targets and not (training or self.eval_crop) and self.crop == "fixed":
            options["crop"] = "letterbox"  # a window in the centre would lose objects
        with self._naming(training):
            return jaxaug.data.load(source, training=training, **options, **arguments)

    def open(self, training: bool, class_names: Sequence[str] | None = None) -> "Source":
        from jaxaug.data.sources.opening import open_source

        key = self._key(training)
        if (name := getattr(self, key)) is None:
            raise InputError(f"data.{key} is required: add data.{key}=SOURCE to the command.")
        if name.startswith(_SHIPPED):
            name = str(shipped_folder() / name.removeprefix(_SHIPPED))

        def opened(**changes: Any) -> "Source":
            options = self.options(training) | changes
            own = SourceOptions(**{x: options[x] for x in SourceOptions.model_fields})
            return open_source(given, own.with_usual_split(key), class_names or self.class_names)

        with self._naming(training):
            given = data_set(name)
            if key == "val" and self.root and not self.val_root:
                return _beside_or_under_root(opened)
            return opened()

    def _key(self, training: bool) -> str:
        return "train" if training or self.val_fraction else "val"

    @contextlib.contextmanager
    def _naming(self, training: bool) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"data.{self._key(training)}: {error}") from users_exception(error)


def _beside_or_under_root(opened: Callable[..., "Source"]) -> "Source":
    """Validation's paths start from its own file or from training's root, whichever has them."""
    try:
        beside = opened(root=None)
    except InputError:
        return opened()
    try:
        under_root = opened()
    except InputError:
        return beside
    first, second = beside.name(0), under_root.name(0)
    if os.path.realpath(first) != os.path.realpath(second):
        raise InputError(
            f"its first image could be {first}, or {second} under data.root. Set data.val_root to "
            "the folder that its paths start from."
        )
    return under_root


class NormalizeConfig(Schema):
    mean: Sequence[float] = IMAGENET_MEAN
    std: Sequence[float] = IMAGENET_STD

    @pydantic.field_validator("mean", "std", mode="before")
    @classmethod
    def _as_tuple(cls, value: Any) -> Any:
        return tuple(value) if isinstance(value, list | tuple) else (value,)

    def transform(self) -> "jaxaug.Normalize":
        return jaxaug.Normalize(self.mean, self.std)


class RunLength(Schema):
    """As much of the `train` section as a loader needs. The length sets the pace of schedules."""

    steps: Steps | None = None
    epochs: Annotated[float, Field(gt=0, le=limits.STEPS)] | None = None
    batch_size: Annotated[int, Field(ge=1, le=limits.BATCH_SIZE)] = 256

    @pydantic.model_validator(mode="after")
    def _one_length(self) -> Self:
        if self.steps and self.epochs:
            raise ValueError("give steps or epochs, not both.")
        return self


class PipelineConfig(Schema):
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    precision: Literal["float32", "bfloat16", "float16"] = "float32"
    data: DataConfig = DataConfig()
    augment: list[Any] = Field(default_factory=list)
    normalize: NormalizeConfig = NormalizeConfig()
    value_range: tuple[float, float] | None = None
    targets: dict[str, Any] = Field(default_factory=dict)
    outputs: dict[str, str] | None = None
    train: RunLength = RunLength()

    @pydantic.field_validator("targets")
    @classmethod
    def _known_targets(cls, options: dict[str, Any]) -> dict[str, Any]:
        for name in options:
            check_choice("key", name, [field.name for field in dataclasses.fields(jaxaug.Targets)])
        if options:
            jaxaug.Targets(**options)
        return options

    @pydantic.model_validator(mode="after")
    def _a_mean_for_each_channel(self) -> Self:
        if self.data.keep_pixels:  # the images tell their channels
            return self
        for name, values in self.normalize:
            if len(values) not in (1, 3):
                raise ValueError(f"normalize.{name}: give one number or three, got {list(values)}.")
        if self.data.channels < max(len(self.normalize.mean), len(self.normalize.std)):
            raise ValueError(
                "with data.channels=1, normalize needs one number each. ImageNet's are "
                "normalize.mean=0.449 normalize.std=0.226."
            )
        return self

    @property
    def policy(self) -> "jmp.Policy":
        import jmp

        return jmp.get_policy(f"params=float32,compute={self.precision},output=float32")

    @property
    def range_option(self) -> dict[str, Any]:
        """For `augment_batch`, whose default depends on the dtype."""
        return {"value_range": self.value_range} if self.value_range else {}

    def targets_for(self, loader: "Loader") -> "jaxaug.Targets":
        """The `targets` section, over what the loader's source says of itself."""
        known = {"box_units": "pixels", "flip_pairs": loader.flip_pairs}
        return jaxaug.Targets(**known | self.targets)

    def steps_for(self, epochs: float, num_examples: int) -> int:
        steps = math.ceil(round(epochs * num_examples / self.train.batch_size, 6))
        if steps > limits.STEPS:
            raise InputError(f"{epochs:g} epochs are {steps} steps; the limit is {limits.STEPS}.")
        return steps

    def total_steps(self, num_examples: int) -> int:
        return self.train.steps or self.steps_for(self.train.epochs or 1, num_examples)

    @classmethod
    def parse(cls, values: Any, origin: str, *, trusted: bool = True) -> Self:
        """Also builds the transforms, to check them. That imports the modules that they name."""
        config = super().parse(values, origin)
        try:
            for progress in (0.0, 1.0) if trusted else ():
                config._check_channels(config.transform(None, progress))
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
        return config

    def _check_channels(self, transform: "Transform") -> None:
        channels = self.data.channels
        for step in transform._steps if not self.data.keep_pixels else ():
            if getattr(step, "num_output_channels", channels) != channels:
                raise InputError(
                    f"{step.name} would give training other channels than evaluation's {channels}. "
                    f"Set data.channels=1 in its place, or num_output_channels: {channels}."
                )

    def transform(self, num_classes: int | None, progress: "Scalar" = 0.0) -> "Transform":
        """`augment` and `normalize`, at a share `progress` of the run."""
        from jaxaug.pipeline import augment_list

        return augment_list.chain(self.augment, self.normalize.transform(), num_classes, progress)

    def transform_at(self, step: Any, total_steps: int, num_classes: int | None) -> "Transform":
        """The transform once `step` steps are done, which may be traced."""
        import jax.numpy as jnp

        return self.transform(num_classes, jnp.minimum(step / max(total_steps - 1, 1), 1))

    def key(self, step: "int | jax.Array") -> "jax.Array":
        """The key of a step's augmentation."""
        import jax

        return jax.random.fold_in(jax.random.fold_in(jax.random.key(self.seed), 1), step)
