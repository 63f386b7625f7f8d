"""The sections of a config that make a loader and its transform, and what is built from them.

JAX is imported only where it is used, so that a mistyped key is answered at once.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import pydantic
from pydantic import Field

import jaxaug
from jaxaug._util import limits
from jaxaug.config.schema import Schema
from jaxaug.errors import InputError, check_choice
from jaxaug.pipeline.data_config import DataConfig
from jaxaug.transforms.imagenet import IMAGENET_MEAN, IMAGENET_STD

if TYPE_CHECKING:
    import jax
    import jmp

    from jaxaug.core.transform import Transform
    from jaxaug.data.loader import Loader
    from jaxaug.ops.checks import Scalar

Steps = Annotated[int, Field(ge=1, le=limits.STEPS)]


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
        known: dict[str, Any] = {"box_units": "pixels", "flip_pairs": loader.flip_pairs}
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
