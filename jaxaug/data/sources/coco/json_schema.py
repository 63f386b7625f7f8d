"""What a COCO file may hold. Numbers may be written as text, and other fields are passed over."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from jaxaug._util.files import read_text
from jaxaug.data.findings import Findings
from jaxaug.errors import InputError, brief

Id = int | float | str
Coordinate = Annotated[float, Meta(ge=-1e9, le=1e9)]
Side = Annotated[int, Meta(ge=1, lt=2**31)]
Entry = TypeVar("Entry")

_NULL = Raw(b"null")
_TEXT_OR_NAN = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|NaN|-?Infinity')
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9]\d{0,30})(\.0+)?")


class File(Struct):
    """Each entry is read on its own, so that a fault is told with that entry's id."""

    images: list[Raw]
    categories: list[Raw]
    annotations: list[Raw] | None = None


class Image(Struct, gc=False):
    id: Id
    file_name: Annotated[str, Meta(pattern=r"^[^\x00]+$")]
    width: Side
    height: Side


class Category(Struct):
    id: Id
    name: str | int | float
    keypoints: Any = None


class Annotation(Struct):
    image_id: Id
    category_id: Id
    bbox: Raw = _NULL
    iscrowd: bool | None = None
    area: Raw = _NULL
    segmentation: Raw = _NULL
    keypoints: Raw = _NULL


class RunLengths(Struct):
    size: tuple[int, int]
    counts: str | list[Annotated[int, Meta(ge=0, lt=2**32)]]


class Field:
    """Reads one field of an annotation, which is looked at only if it is needed."""

    def __init__(self, name: str, kind: Any) -> None:
        self._name, self._decode = name, msgspec.json.Decoder(kind, strict=False).decode

    def __call__(self, text: Raw | bytes) -> Any:
        try:
            return self._decode(text)
        except msgspec.DecodeError as error:
            raise InputError(_reason(error, self._name)) from None


BOX = Field("bbox", tuple[Coordinate, Coordinate, Coordinate, Coordinate])
AREA = Field("area", float | None)
KEYPOINTS = Field("keypoints", list[Coordinate | None] | None)
SEGMENTATION = Field("segmentation", list[list[Coordinate] | Coordinate] | RunLengths | None)


class _Categories(Struct):
    categories: list[Raw]


def read_file(path: str) -> File:
    return _read(path, File)


def read_categories(path: str) -> list[Raw]:
    return _read(path, _Categories).categories


def _read(path: str, kind: type[Entry]) -> Entry:
    text = read_text(path)
    try:
        try:
            return msgspec.json.decode(text, type=kind)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:  # Python's json writes NaN, which is no JSON
            return msgspec.json.decode(_TEXT_OR_NAN.sub(lambda x: x[1] or "null", text), type=kind)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise InputError(f"{path} is not a COCO detection file: {_reason(error)}") from None


class Entries:
    """One of a file's lists. An entry that does not fit its schema is refused."""

    def __init__(self, path: str, name: str, texts: list[Raw], findings: Findings) -> None:
        self._path, self._name, self._texts, self._findings = path, name, texts, findings
        self.refused_ids: list[Any] = []

    def read(self, kind: type[Entry]) -> Iterator[tuple[int, Entry]]:
        """Each sound entry, after its place in the list."""
        decode = msgspec.json.Decoder(kind, strict=False).decode
        for place, text in enumerate(self._texts):
            try:
                yield place, decode(text)
            except (msgspec.DecodeError, UnicodeError) as error:
                self.refuse(place, _reason(error))

    def _id_at(self, place: int) -> Any:
        try:
            return msgspec.json.decode(self._texts[place])["id"]
        except (msgspec.DecodeError, UnicodeError, KeyError, TypeError):
            return None

    def name(self, place: int) -> str:
        own = self._id_at(place)
        return f"{self._path}, {self._name}[{place}]" + f" (id {brief(own)})" * (own is not None)

    def refuse(self, place: int, reason: str) -> None:
        self._findings.refuse(self.name(place), reason)
        self.refused_ids.append(same_id(self._id_at(place)))


def same_id(value: Any) -> Any:
    """One form for 7, 7.0 and "7"."""
    if isinstance(value, str):
        return int(match[1]) if (match := _WHOLE_NUMBER.fullmatch(value)) else value
    return value if isinstance(value, int | float) else None


def _reason(error: Exception, field: str = "") -> str:
    what, _, where = str(error).replace("`", "").partition(" - at $")
    where = (field + where).lstrip(".")
    return f"{where}: {what}." if where else f"{what}."
