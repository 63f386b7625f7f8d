"""A config's `data` section: every option of `load` and of the sources, for both splits."""

import contextlib
import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import pydantic

import jaxaug
from jaxaug._util.shipped import shipped_folder
from jaxaug.config.imports import data_set
from jaxaug.config.schema import Schema
from jaxaug.data import crops
from jaxaug.data.options import Interpolation, LoaderOptions, Size, SizedOptions, Sizes, stages_of
from jaxaug.data.sources.kinds import open_unchecked, source_options, with_source_options
from jaxaug.data.sources.mixture import Mixture
from jaxaug.data.sources.source import Source, check_followed
from jaxaug.errors import InputError, brief, users_exception

if TYPE_CHECKING:
    from jaxaug.data.loader import Loader

_SHIPPED = "shipped:"
_OF_THE_MIXTURE = ("class_names", "num_classes", "weights")
_OF_VALIDATION = ("val_root", "val_mask_root", "val_split")
_AllOptions: Any = with_source_options(LoaderOptions)


class _Named(Schema):
    source: str


def _one_or_several(value: Any) -> Any:
    """A name, or for a mixture a list of `{source: NAME, OPTION: VALUE}` and of bare names."""
    if value is None or isinstance(value, str):
        return value
    if not isinstance(value, list) or not value:
        raise ValueError(f"give a source, or a list of sources to mix; got {brief(value)}.")
    schema = with_source_options(_Named)
    parts = ({"source": x} if isinstance(x, str) else x for x in value)
    return [schema.parse(part, f"entry {place}").stated() for place, part in enumerate(parts)]


Sources = Annotated[Any, pydantic.AfterValidator(_one_or_several)]


class DataConfig(_AllOptions):
    train: Sources = None
    val: Sources = None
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

    def names(self, key: str) -> list[str]:
        """The sources that "train" or "val" names."""
        named = getattr(self, key) or []
        return [named] if isinstance(named, str) else [part["source"] for part in named]

    def options(self, training: bool, has_targets: bool = False) -> dict[str, Any]:
        """The keywords of `load` for one split, less those that its crop does not take."""
        values = LoaderOptions.taken_from(self) | {"size": self.size}
        values["split_seed"] *= bool(self.val_fraction)  # `val` may have taken that one's place
        if not training:
            # A fixed window in the centre would lose objects.
            same = "letterbox" if self.crop == "fixed" and has_targets else self.crop
            follows = same in ("fixed", "letterbox", "stretch")
            values["crop"] = self.eval_crop or (same if follows else None)
            values["interpolation"] = self.eval_interpolation or self.interpolation
            values |= {"size": self.eval_size or self.last_size, "read_block": None, "views": None}
        checked = crops.with_default_crop(SizedOptions.parse(values, "data"), training, has_targets)
        idle = crops.idle_options(checked, training)
        return {name: value for name, value in checked if name not in idle}

    def loader(self, training: bool, source: Source, **arguments: Any) -> "Loader":
        """`source` is what `open` has given."""
        options = self.options(training, source.has_targets)
        with self._naming(training):
            return jaxaug.data.load(source, training=training, **options, **arguments)

    def open(self, training: bool, class_names: Sequence[str] | None = None) -> Source:
        """The source takes the keys that it has. `check_followed` refuses any that are left."""
        key, options = self._key(training), source_options(self)
        if (named := getattr(self, key)) is None:
            raise InputError(f"data.{key} is required: add data.{key}=SOURCE to the command.")
        options |= {"class_names": list(class_names)} if class_names else {}
        if key == "val":
            options |= {"root": self.val_root or self.root, "split": self.val_split}
            options |= {"mask_root": self.val_mask_root or self.mask_root, "weights": None}

        def one(name: str, options: dict[str, Any], own: dict[str, Any]) -> Source:
            if name.startswith(_SHIPPED):
                name = str(shipped_folder() / name.removeprefix(_SHIPPED))
            given = data_set(name)

            def opened(**changes: Any) -> Source:
                (source := open_unchecked(given, options | own | changes, key)).findings.enforce()
                check_followed(own, [source])
                return source

            inherits = key == "val" and self.root and not (self.val_root or "root" in own)
            return _beside_or_under_root(opened) if inherits else opened()

        with self._naming(training):
            if isinstance(named, str):
                return one(named, options, {})
            joint = {name: options.pop(name, None) for name in _OF_THE_MIXTURE}
            parts = [one((own := dict(part)).pop("source"), options, own) for part in named]
            joint["class_order"] = self.class_order
            mixture = Mixture.unchecked(parts, Mixture.Options(**joint).for_split(key))
            mixture.findings.enforce()
            return mixture

    def check_followed(
        self, sources: Mapping[str, Source], keys: Collection[str] | None = None
    ) -> None:
        """Refuses a key that neither split follows. `sources` are by "train" and "val"."""
        stated = {k: x for k, x in self.stated().items() if keys is None or k in keys}
        has_targets = any(source.has_targets for source in sources.values())
        taken = self.options(True) | self.options(False, has_targets)
        for name in stated.keys() & LoaderOptions.model_fields.keys() - taken.keys():
            default = json.dumps(type(self).model_fields[name].default)
            raise InputError(
                f"data.{name} is for another crop than training's and evaluation's: see data.crop "
                f"and data.eval_crop. Remove it, or set it to its default, {default}."
            )
        options = {name: value for name, value in source_options(self).items() if name in stated}
        check_followed(options, list(sources.values()), "data.")
        if self.val and "val" in sources:
            own = {name[4:]: stated[name] for name in stated.keys() & _OF_VALIDATION}
            check_followed(own, [sources["val"]], "data.val_")

    def _key(self, training: bool) -> str:
        return "train" if training or self.val_fraction else "val"

    @contextlib.contextmanager
    def _naming(self, training: bool) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"data.{self._key(training)}: {error}") from users_exception(error)


def _beside_or_under_root(opened: Callable[..., Source]) -> Source:
    """Validation's paths start from its own file or from training's root, whichever has them."""
    try:
        beside = opened(root=None)
    except InputError:
        return opened()
    if "root" not in beside.Options.model_fields:
        return beside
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
