"""Categories: one text for each level, whatever type or form a value comes in."""

import contextlib
import functools
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._errors import InputError
from ..cells import Cells, Objects, text_of
from ..columns import TEXT_MARKERS, Column, Hints
from . import dates, numbers
from .numbers import TRUTH
from .reading import Reading

_PLAIN_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))\.([0-9]*?)0*")
_PLACE_NAME = re.compile(r"region|countr|continent|territor|market|geo|iso", re.IGNORECASE)
_LONGEST_REMEMBERED = 200  # characters
_SHOUTED_WORDS = {"YES", "NO", "TRUE", "FALSE", "MALE", "LOW", "HIGH", "GOOD", "BAD", "ON", "OFF"}


def read(cells: Cells, column: Column, hints: Hints) -> Reading:
    """The values are `Objects` of levels, with None for missing. Two may be the same level."""
    objects = cells.objects()
    texts = list(map(text_of, objects.values))
    if column.decimal or column.day_first is not None:
        texts = _as_values(texts, column, hints)
    levels = [text if text is None else level_of(text, column) for text in texts]
    return Reading(column, Objects(levels, objects.codes))


def read_plain(value: Any, column: Column) -> Objects | None:
    if column.decimal or column.day_first is not None:
        return None
    if type(value) is not str:
        if value is None:
            return Objects([None])
        if type(value) not in (int, bool, np.int64, np.bool_):
            return None
        value = text_of(value)
    return _recent_level(value, column) if len(value) <= _LONGEST_REMEMBERED else None


@functools.lru_cache(4096)
def _recent_level(text: str, column: Column) -> Objects:
    """Records repeat their levels, and nothing changes an `Objects` once it is made."""
    return Objects([level_of(text, column)])


def level_of(text: str, column: Column) -> str | None:
    level = text.strip() if column.verbatim and text.isascii() else canonical(text)
    if level in _missing_levels(column.missing, column.not_missing):
        return None
    if column.boolean:
        return {"1": "true", "0": "false"}.get(level, level)
    return level.zfill(column.code_width) if level.isdigit() else level


@functools.lru_cache(1024)
def _missing_levels(missing: tuple[str, ...], not_missing: tuple[str, ...]) -> frozenset[str]:
    return TEXT_MARKERS.difference(not_missing).union(map(canonical, missing), [""])


def canonical(text: str) -> str:
    """One text for one value: "3" for " 3.0", "true" for "TRUE". "03" stays a code."""
    text = text.strip()
    if "." in text and (number := _PLAIN_NUMBER.fullmatch(text)):
        whole, fraction = number.groups()
        return f"{whole}.{fraction}" if fraction else whole.replace("-0", "0")
    if text.lower() in TRUTH:
        return text.lower()
    if text.isascii():
        return text
    text = text.encode(errors="backslashreplace").decode()  # lone surrogates
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def _as_values(texts: list[str | None], column: Column, hints: Hints) -> list[str | None]:
    """Numbers or dates that were made categorical: their levels are their values."""
    kind = numbers if column.decimal else dates
    values = np.full(len(texts), np.nan)
    with contextlib.suppress(InputError):  # "inf" is a level like any other
        values = kind.read(Objects(texts), column, hints).values
    return [
        text
        if value != value
        or (text or "").strip().lstrip("-").isdigit()
        or str(text).lower() in TRUTH
        else text_of(value if column.decimal else np.datetime64(round(value * 1e6), "us"))
        for text, value in zip(texts, values.tolist(), strict=True)
    ]


def na_is_a_code(name: str, levels: Iterable[str]) -> bool:
    """Whether NA would be a level beside these others: North America, Namibia, sodium."""
    others = set(levels) - TEXT_MARKERS - {""}
    codes = [
        level
        for level in others
        if 2 <= len(level) <= 5 and level.isalpha() and level.isupper()
        if level not in _SHOUTED_WORDS
    ]
    if _PLACE_NAME.search(name):
        return bool(codes) or not others
    return 2 * len(codes) > len(others)
