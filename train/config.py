"""The schema of a training config. docs/config.md explains each key."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from jaxaug._util import limits
from jaxaug.config.config_file import overridden, read_config
from jaxaug.config.imports import names_code
from jaxaug.config.schema import Schema
from jaxaug.errors import brief, suggest
from jaxaug.pipeline.config import PipelineConfig, RunLength

Fraction = Annotated[float, Field(ge=0, lt=1)]


ModelName = Literal[
    "resnet_small", "resnet18", "resnet34", "resnet50", "resnet101", "vit_s16", "vit_b16",
    "timm_vit_ti16", "timm_vit_s16", "timm_vit_b16",
]  # fmt: skip
LossName = Literal["cross_entropy", "bce", "mse", "mae", "huber"]


def _built_in_or_code(value: Any, names: Any) -> Any:
    if value not in get_args(names) and not names_code(value):
        hint = suggest(value, [*get_args(names), "package.module:function"])
        raise ValueError(f"{brief(value)} is unknown. {hint}")
    return value


class ModelConfig(Schema):
    name: ModelName | str = "resnet50"
    options: dict[str, Any] = Field(default_factory=dict)
    library: Literal["flax", "haiku"] = "flax"
    sync_batch_norm: bool = False
    weights: str | None = None
    freeze: bool | list[str] = False

    @pydantic.field_validator("freeze", mode="before")
    @classmethod
    def _a_switch_or_patterns(cls, value: Any) -> Any:
        if value is None or isinstance(value, bool):
            return bool(value)
        patterns = [value] if isinstance(value, str) else value
        is_list = isinstance(patterns, list | tuple) and all(isinstance(x, str) for x in patterns)
        if not (is_list and patterns):  # to timm, an empty list means the whole model
            raise ValueError(
                "give true to train only the head, false, or patterns of names such as "
                f"[conv1, bn1, layer1]; got {brief(value)}."
            )
        return patterns

    @pydantic.field_validator("name", mode="before")
    @classmethod
    def _known_name(cls, name: Any) -> Any:
        return _built_in_or_code(name, ModelName)

    @pydantic.model_validator(mode="after")
    def _options_that_apply(self) -> Self:
        if self.options and not names_code(self.name):
            raise ValueError("options are for a model of your own, named package.module:function.")
        if self.sync_batch_norm and names_code(self.name):
            raise ValueError(
                "in a model of your own, give BatchNorm the axis name 'devices' instead."
            )
        return self


class OptimizerConfig(Schema):
    name: Literal["sgd", "adamw", "lamb"] = "sgd"
    learning_rate: PositiveFloat = 0.1
    schedule: Literal["cosine", "constant", "timm_cosine", "linear"] = "cosine"
    first_learning_rate: NonNegativeFloat = 0.0
    last_learning_rate: NonNegativeFloat = 0.0
    warmup_steps: Annotated[int, Field(ge=0, le=limits.STEPS)] | None = None
    warmup_epochs: Annotated[float, Field(ge=0, le=limits.STEPS)] | None = None
    momentum: Fraction = 0.9
    nesterov: bool = True
    momentum_dtype: Literal["float32", "bfloat16"] = "float32"
    weight_decay: NonNegativeFloat = 0.0
    decay: Literal["matrices", "kernels", "all"] = "matrices"
    trust_ratio: Literal["matrices", "decayed", "all"] = "matrices"
    clip_norm: PositiveFloat | None = None
    layer_decay: Annotated[float, Field(gt=0, le=1)] | None = None

    @pydantic.model_validator(mode="after")
    def _one_warm_up(self) -> Self:
        if self.warmup_steps is not None and self.warmup_epochs is not None:
            raise ValueError("give warmup_steps or warmup_epochs, not both.")
        return self


class TrainConfig(RunLength):
    accumulate: PositiveInt = 1
    loss: LossName | str = "cross_entropy"
    bce_threshold: Fraction | None = None
    label_smoothing: Fraction = 0.0
    ema_decay: Fraction | None = None
    max_bad_steps: PositiveInt = 50
    max_skipped_share: Annotated[float, Field(ge=0, le=1)] = 0.1
    log_every: PositiveInt = 100
    eval_every: PositiveInt | None = None
    checkpoint_every: PositiveInt = 1000
    checkpoint_minutes: PositiveFloat | None = 10.0
    keep_checkpoints: PositiveInt = 3
    profile_step: PositiveInt | None = None
    compilation_cache: Annotated[bool | str | None, Field(union_mode="left_to_right")] = False

    @pydantic.field_validator("loss", mode="before")
    @classmethod
    def _known_loss(cls, name: Any) -> Any:
        return _built_in_or_code(name, LossName)


class DistributedConfig(Schema):
    """Arguments of `jax.distributed.initialize`, which finds on a cluster those left out."""

    coordinator_address: str | None = None
    coordinator_bind_address: str | None = None
    num_processes: PositiveInt | None = None
    process_id: NonNegativeInt | None = None
    local_device_ids: list[int] | None = None
    cluster_detection_method: str | None = None
    initialization_timeout: PositiveInt = 300
    heartbeat_timeout_seconds: PositiveInt = 100
    shutdown_timeout_seconds: PositiveInt = 300


class Config(PipelineConfig):
    model: ModelConfig = ModelConfig()
    optimizer: OptimizerConfig = OptimizerConfig()
    train: TrainConfig = TrainConfig()
    distributed: DistributedConfig | None = None

    @property
    def takes_normalize_from_weights(self) -> bool:
        """Whether it fine-tunes, and leaves `normalize.mean` or `normalize.std` unstated."""
        return bool(self.model.weights) and self.normalize.model_fields_set != {"mean", "std"}

    @pydantic.model_validator(mode="after")
    def _a_mean_for_each_channel(self) -> Self:
        if self.takes_normalize_from_weights:  # it is checked once they have been read
            return self
        return super()._a_mean_for_each_channel()  # type: ignore[operator]

    def with_data(self, **changes: Any) -> Self:
        return self.model_copy(update={"data": self.data.model_copy(update=changes)})

    def blank_images(self) -> Any:
        """A batch of one, as the model gets it."""
        import jax.numpy as jnp

        return jnp.zeros((1, *self.data.last_size, self.data.channels), self.policy.compute_dtype)


def load_config(name: str | Path, overrides: Sequence[str] = (), *, trusted: bool = True) -> Config:
    """A config file or a shipped name, with `dotted.key=value` overrides.

    Unless it is `trusted`, its transforms are not built, and so not checked.
    """
    return Config.parse(overridden(read_config(name), overrides), str(name), trusted=trusted)
