"""What a source is. docs/architecture.md shows how to add one."""

import copy
import inspect
import os
import textwrap
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple, Self, get_type_hints

import numpy as np

from jaxaug.data.example import Example, Form
from jaxaug.data.findings import NO_IMAGES, Findings
from jaxaug.data.native.jobs import Stored
from jaxaug.data.options import ReadOptions
from jaxaug.data.paired import Paired
from jaxaug.data.sources.common.split_names import shards_in_split, training_twin, usual_spelling
from jaxaug.data.sources.options import ALL, Needs, SourceOptions
from jaxaug.data.sources.place import Place
from jaxaug.data.storage.buckets import is_remote
from jaxaug.data.storage.snapshots import Extent
from jaxaug.errors import InputError, InputTypeError, brief

UNKNOWN = -1
"""In `Source.label_codes`, a label that is broken, or cannot be had without reading the image."""


class Reading(NamedTuple):
    """How one loader reads a source."""

    options: ReadOptions = ReadOptions()
    any_order: bool = False
    block: int | None = None
    """How many neighbouring examples to read at once."""
    blocks_kept: int = 0
    with_origin: bool = False
    """Whether examples need their `image_id` and `original_size`."""

    def refuse_blocks(self) -> None:
        if self.block:
            raise InputError(
                "read_block is for TFRecords, tar and Parquet; `jaxaug pack` takes other sources."
            )


class Source:
    """A numbered set of examples, which many threads may read at once. Once made, it never changes.

    A subclass annotates `options` with its own class of them, and defines `open`, `__len__`, `name`
    and `read`. `open` sets those of the attributes below that differ.
    """

    options: SourceOptions
    Options: ClassVar[type[SourceOptions]]
    takes_path: ClassVar[bool] = True
    file_endings: ClassVar[tuple[str, ...]] = ()
    """`load` picks this class for a file with one of these endings, in lower case."""
    shard_endings: ClassVar[tuple[str, ...]] = ()
    """Likewise, for a file or a glob."""
    knows_all_classes: ClassVar[bool] = False
    """Whether each split also lists the classes of which it has no example."""

    class_names: list[str] | None = None
    has_labels: bool = True
    label_type: str = "class"
    """Or "multi", "float" or "text"."""
    label_form: Form = ((), np.int32)
    fields: Mapping[str, Form] = MappingProxyType({})
    """Those that pass through unchanged."""
    max_boxes: int | None = None
    has_masks: bool = False
    masks_show_classes: bool = False
    """Whether a mask's value is known to be its class's label plus 1."""
    has_instances: bool = False
    category_ids: list[Any] | None = None
    """COCO's id for each label. A class that has none gets None."""
    image_id_form: Form | None = None
    has_shrunk_images: bool = False
    origin_lost: str | None = None
    """Why the sizes of the photos are not known, if they are not."""
    paired: Mapping[str, Paired] = MappingProxyType({})
    """The other pictures and the dense maps, which get the image's crop."""
    keypoint_count: int = 0
    keypoints_per_box: bool = True
    """Or one set for the whole image."""
    flip_pairs: Sequence[tuple[int, int]] = ()
    """The keypoints that trade places in a mirror, where the source says so."""
    clip_lengths: frozenset[int] = frozenset()
    """For a source of clips: how many frames its first few have."""
    shares: Sequence[tuple[range, float]] = ()
    """For a mixture: each part's examples, and its weight in training."""
    takes_split: bool = False
    """Whether the data has several splits, of which this is one."""
    _training_shards: str | None = None
    """A glob that has training's shards too, where this is another split of it."""
    is_remote: bool = False
    """Whether a read waits for a bucket, so that many should be in flight."""

    def __init_subclass__(cls) -> None:
        """Shows the options in the class's signature and docstring."""
        cls.Options = get_type_hints(cls)["options"]
        first = inspect.Parameter("source", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        keywords, entries = [], ""
        for name, field in cls.Options.model_fields.items():
            keywords.append(inspect.Parameter(name, first.KEYWORD_ONLY, default=field.default))
            entry = f"{name}: {field.description}"
            entries += textwrap.fill(entry, 96, initial_indent=" " * 4, subsequent_indent=" " * 8)
            entries += "\n"
        cls.__signature__ = inspect.Signature([first, *keywords])  # type: ignore[attr-defined]
        text = inspect.cleandoc(cls.__doc__ or "")
        cls.__doc__ = text.replace("\nExample:", entries + "\nExample:")

    def __init__(self, source: Any, **options: Any) -> None:
        self._make(source, self.Options.parse(options, type(self).__name__))
        self.findings.enforce()
        check_followed(self.options.stated(), [self])

    @classmethod
    def unchecked(cls, source: Any, options: SourceOptions) -> Self:
        """Leaves out the entries that would be refused, and lists them in `findings`."""
        (made := cls.__new__(cls))._make(source, options)
        return made

    @classmethod
    def recognizes(cls, place: Place, options: Mapping[str, Any]) -> bool:
        """Whether `load` should read a path as this kind of source."""
        shards = cls.shard_endings and place.matches(*cls.shard_endings)
        return bool(shards) or place.is_file(*cls.file_endings)

    @classmethod
    def classes_at(cls, path: str, options: Any) -> list[str] | None:
        """The class names of another split. A subclass may have a quicker way."""
        return cls.unchecked(path, options).class_names

    def open(self, source: Any) -> None:
        """Takes a `Place` if `takes_path`. What it refuses of single entries goes in `findings`."""
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def name(self, index: int) -> str:
        """What a person needs to find the example."""
        raise NotImplementedError

    def read(self, index: int) -> Example:
        raise NotImplementedError

    def extent(self, index: int) -> Extent | None:
        """The bytes that `read` will ask of a shard, if it asks for one example's and no others.

        From a bucket, the loader fetches them ahead.
        """
        return None

    def reader(self, reading: Reading) -> Self:
        """A copy with what one loader needs for itself, such as the blocks that it has read."""
        (own := copy.copy(self)).prepare(reading)
        return own

    def prepare(self, reading: Reading) -> None:
        """Sets up a source that nobody else has yet: a new one, or the copy in `reader`."""
        reading.refuse_blocks()

    def stored(self, indices: np.ndarray) -> Stored | None:
        """For examples that are only an image and a class: where compiled code can read them.

        Any that it leaves is asked of `read`.
        """
        return None

    def stored_labels(self, indices: np.ndarray, found: np.ndarray) -> np.ndarray:
        """Their classes, given those `found` in their records. -1 leaves one to `read`."""
        raise NotImplementedError

    def label_codes(self) -> np.ndarray:
        """An int32 for each example, with no image read: its class, or its label's checksum."""
        return np.full(len(self), UNKNOWN, np.int32)

    def file_ids(self) -> np.ndarray | None:
        """An int64 for each example, equal where two are the same file or record, in any source.

        They come from `storage/paths.py`, and change when the data is moved. None where unknown.
        """
        return None

    def mask_ids(self) -> np.ndarray | None:
        """As `file_ids`, for masks that are files of their own."""
        return None

    @property
    def has_targets(self) -> bool:
        """Whether an example has anything that lies on its image, such as boxes or a mask."""
        return bool(self.max_boxes or self.has_masks or self.keypoint_count or self.paired)

    def shards_at(self, place: Place) -> list[str]:
        """The files that a glob names, less those of other splits. Needs the option `split`."""
        options: Any = self.options
        found = place.shards(*self.shard_endings)
        paths, self.takes_split = shards_in_split(place.path, found, options, self.findings)
        if len(paths) < len(found) and usual_spelling(options.wanted_split) != "train":
            self._training_shards = place.path
        self.findings.pass_over("match the glob, but are no shards", place.others(found))
        return paths

    def objection(self, name: str, value: Any) -> str | None:
        """Why it does not follow an option with that value, or None if it does."""
        kind, fields = type(self).__name__, self.Options.model_fields
        if name not in fields:
            return f"{self.title} is read as {kind}, whose options are {', '.join(fields)}"
        if (own := getattr(self.options, name)) != value:
            return f"{self.title} was made with {name}={brief(own)}. Give the option to {kind}"
        needs = (need for need in fields[name].metadata if isinstance(need, Needs))
        return next((f"{self.title} {x.lack}" for x in needs if not x.is_met(self)), None)

    def _make(self, source: Any, options: SourceOptions) -> None:
        is_path = isinstance(source, str | os.PathLike)
        if is_path != self.takes_path:
            wanted = "a path" if self.takes_path else "no path"
            raise InputTypeError(f"{type(self).__name__} takes {wanted}, got {brief(source)}.")
        self.given = os.fspath(source) if is_path else source
        self.title = self.given if is_path else f"the {type(source).__name__}"
        self.options, self.findings = options, Findings()
        self.is_remote = is_remote(self.title)
        try:
            self.open(Place(source) if is_path and not isinstance(source, Place) else source)
            self.prepare(Reading())
            if is_path and not (options.class_names or self.knows_all_classes):
                self._number_as_training()
        except OSError as error:
            raise InputError(f"Cannot read {self.title}: {error.strerror or error}.") from None
        self.has_labels = self.has_labels and options.label_type != "none"
        if not self.findings.refused:
            self._check()

    def _number_as_training(self) -> None:
        """Opens a validation or test split again, if training's beside it has other classes."""
        has_classes = self.class_names and self.label_type != "float" and not self.findings.refused
        path = os.path.expanduser(self.given)
        if not has_classes or not (twin := self._training_shards or training_twin(path)):
            return
        split = "train" if self._training_shards else ALL
        whole = {"split": split} if "split" in self.Options.model_fields else {}
        try:
            names = self.classes_at(twin, self.options.model_copy(update=whole))
        except InputError:
            if self._training_shards:
                raise
            return  # it is something else than this source's training split
        if not names or names == self.class_names:
            return
        numbered = {"class_names": names}
        origin = f"The classes are those of {twin}: for others, give class_names."
        try:
            again = self.unchecked(self.given, self.options.model_copy(update=numbered))
        except InputError as error:
            raise InputError(f"{error} {origin}") from None
        for place, reason in again.findings.refused.items():
            self.findings.refuse(place, f"{reason} {origin}")
        if not self.findings.refused:  # otherwise `check` counts the unknown classes too
            vars(self).update(vars(again))

    def _check(self) -> None:
        title, names, options = self.title, self.class_names, self.options
        if not len(self):
            others = self.findings.harmless().get(NO_IMAGES)
            hint = f" For files such as {others[0]}, give a glob of them." if others else ""
            raise InputError(f"{title} holds no images.{hint}")
        given = {self.label_type if self.has_labels else "none", self.max_boxes and "boxes"}
        if options.label_type and options.label_type not in given:
            raise InputError(f"{title} has no labels of label_type={options.label_type!r}.")
        if names and options.num_classes not in (None, len(names)):
            raise InputError(
                f"{title} has {len(names)} classes, but num_classes is {options.num_classes}."
            )


def check_followed(options: Mapping[str, Any], sources: Sequence[Source], prefix: str = "") -> None:
    """Refuses an option that none of the sources follows."""
    for name, value in options.items():
        objections = dict.fromkeys(source.objection(name, value) for source in sources)
        if None not in objections:
            why = "; and ".join(map(str, objections))
            raise InputError(f"{prefix}{name}={brief(value)} cannot be followed: {why}.")


def codes_of(values: Iterable[Any], label_of: Callable[[Any], Any]) -> np.ndarray:
    """For `Source.label_codes`."""

    def code(value: Any) -> int:
        try:
            label = label_of(value)
        except InputError:  # the loader names it in its turn
            return UNKNOWN
        return label if isinstance(label, int) else zlib.crc32(np.asarray(label).tobytes()) >> 1

    return np.fromiter(map(code, values), np.int32)
