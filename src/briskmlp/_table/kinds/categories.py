"""Categories: one text for each level, whatever type or form a value comes in."""

import contextlib
import functools
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ..._arrays import Array
from ..._errors import InputError
from ..cells import Cells, Objects, text_of
from ..columns import DURATION, TEXT_MARKERS, Column, Hints
from . import dates, numbers
from .durations import parse_duration
from .numbers import TRUTH
from .reading import Reading

_PLAIN_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))\.([0-9]*?)0*")
_SCIENTIFIC = re.compile(r"-?[0-9](?:\.[0-9]+)?(?:e[+-]|E\+)[0-9]{1,2}")  # as `str` writes
FRACTION = re.compile(r"-?(?:0|[1-9][0-9]{0,6})(?:\.[0-9]+(?:e-[0-9]+)?|e-[0-9]+)")
_PLACE_NAME = re.compile(r"region|countr|continent|territor|market|geo|iso", re.IGNORECASE)
_LABELS = Column("", "categorical", not_missing=tuple(TEXT_MARKERS))
_LONGEST_REMEMBERED = 200  # characters
_SHOUTED_WORDS = {"YES", "NO", "TRUE", "FALSE", "MALE", "LOW", "HIGH", "GOOD", "BAD", "ON", "OFF"}


def read(cells: Cells, column: Column, hints: Hints) -> Reading:
    """The values are `Objects` of levels, with None for missing. Two may be the same level."""
    objects = cells.objects()
    texts = list(map(text_of if column.legacy else level_text, objects.values))
    if column.decimal or column.day_first is not None:
        texts = _as_values(texts, column, hints)
    elif column.unit == DURATION:
        spans = [parse_duration(text.strip()) if text else None for text in texts]
        texts = [
            t if span is None else text_of(float(span))
            for t, span in zip(texts, spans, strict=True)
        ]
    levels = [text if text is None else level_of(text, column) for text in texts]
    return Reading(column, Objects(levels, objects.codes))


def read_plain(value: Any, column: Column) -> Objects | None:
    if column.decimal or column.day_first is not None or column.unit:
        return None
    if type(value) is not str:
        if value is None:
            return Objects([None])
        if type(value) not in (int, bool, np.int64, np.bool_):
            return None
        value = text_of(value)
    return _recent_level(value, column) if len(value) <= _LONGEST_REMEMBERED else None


@functools.lru_cache(512)
def _recent_level(text: str, column: Column) -> Objects:
    """Records repeat their levels, and nothing changes an `Objects` once it is made."""
    return Objects([level_of(text, column)])


def level_text(value: Any) -> str | None:
    """As `text_of`, with a whole float in all its digits, and a list as a JSON file has it."""
    if isinstance(value, np.floating) and value.is_integer():
        return text_of(float(value))
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        with contextlib.suppress(TypeError, ValueError):
            return json.dumps(value.tolist() if isinstance(value, np.ndarray) else value)
    return text_of(value)


def as_float32(level: str) -> str:
    """A number with a fraction in the digits that float32 keeps; any other level as it is."""
    return str(text_of(np.float32(level))) if FRACTION.fullmatch(level) else level


def level_of(text: str, column: Column) -> str | None:
    level = text.strip() if column.verbatim and text.isascii() else canonical(text)
    if level in _missing_levels(column.missing, column.not_missing):
        return None
    if not (column.legacy or column.verbatim) and _SCIENTIFIC.fullmatch(level):
        level = str(text_of(float(level)))
    if column.float32:
        level = as_float32(level)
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
        values = kind.read(Objects(texts), replace(column, zone="", zoned=None), hints).values
    return [
        text
        if value != value
        or (text or "").strip().lstrip("-").isdigit()
        or str(text).lower() in TRUTH
        else text_of(value if column.decimal else np.datetime64(round(value * 1e6), "us"))
        for text, value in zip(texts, values.tolist(), strict=True)
    ]


def label_positions(values: Array, labels: Iterable[Any]) -> Array:
    """Where each value is among the class labels, or -1. The label 1 is also 1.0, "1" and True."""
    exact = {label: position for position, label in enumerate(labels)}
    listed = list(values) if values.dtype.kind in "mM" else values.tolist()
    found = {value: exact.get(value, -1) for value in set(listed)}
    for key in _label_key, _loose_label_key:
        if unknown := [value for value, position in found.items() if position < 0]:
            keys = Counter(map(key, exact))
            spelled = {k: at for label, at in exact.items() if keys[k := key(label)] == 1}
            found |= {value: spelled.get(key(value), -1) for value in unknown}
    return np.fromiter(map(found.__getitem__, listed), np.intp, len(listed))


def _label_key(label: Any) -> str:
    return level_of(level_text(label) or "", _LABELS) or ""


def _loose_label_key(label: Any) -> str:
    text = _label_key(label)
    if moment := dates.parse_date(text):
        return str(moment[0])
    return as_float32({"true": "1", "false": "0"}.get(text, text))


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
