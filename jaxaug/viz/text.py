"""Fonts and spellings that let any two class names be told apart, with no download."""

import functools
import importlib.util
import unicodedata
from pathlib import Path
from typing import Any

from PIL import ImageFont

_SIZE = 11  # pixels
_NO_CHARACTER = "\U0010ffff"


def legible(text: str) -> str:
    """The text, with each character that the font cannot draw written as its escape."""
    composed = unicodedata.normalize("NFC", text)
    return "".join(c if c.isascii() or _has_glyph(c) else ascii(c)[1:-1] for c in composed)


def font_for(text: str) -> Any:
    return _plain_font() if text.isascii() else _wide_font()


@functools.cache
def _plain_font() -> Any:
    return ImageFont.load_default(_SIZE)


@functools.cache
def _wide_font() -> Any:
    """DejaVu Sans, which matplotlib ships. It is found without that slow import."""
    package = importlib.util.find_spec("matplotlib")
    for folder in (package.submodule_search_locations or ()) if package else ():
        if (path := Path(folder, "mpl-data", "fonts", "ttf", "DejaVuSans.ttf")).is_file():
            return ImageFont.truetype(path, _SIZE)
    return _plain_font()


@functools.cache
def _has_glyph(character: str) -> bool:
    """A font draws the same box for every character that it lacks."""
    drawn, missing = (bytes(_wide_font().getmask(c)) for c in (character, _NO_CHARACTER))
    return character.isprintable() and any(drawn) and drawn != missing
