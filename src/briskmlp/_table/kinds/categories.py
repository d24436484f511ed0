"""Categories: one text for each level, whatever type or form a value comes in."""

import contextlib
import functools
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..._arrays import Array
from ..._errors import InputError, require
from ..._messages import quoted
from ..cells import Cells, Hints, Objects, Typed, text_of
from ..columns import TEXT_MARKERS, Column, Namer, Reading
from ..features import Category, Counts, Features, fit_category
from .dates import ANY_DATE, DateColumn
from .numbers import ANY_NUMBER, DURATION, SPANS, TRUTH, NumberColumn
from .scalars import ScalarColumn, recognised

_PLAIN_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))\.([0-9]*?)0*")
_SCIENTIFIC = re.compile(r"-?[0-9](?:\.[0-9]+)?(?:e[+-]|E\+)[0-9]{1,2}")  # as `str` writes
FRACTION = re.compile(r"-?(?:0|[1-9][0-9]{0,6})(?:\.[0-9]+(?:e-[0-9]+)?|e-[0-9]+)")
_PLACE_NAME = re.compile(r"region|countr|continent|territor|market|geo|iso", re.IGNORECASE)
_PLAIN_TYPES = {str, type(None), int, bool, np.int64, np.bool_}
_MOST_COUNTED_LEVELS = 2**18  # past this, the rarest so far are forgotten
_SHOUTED_WORDS = {"YES", "NO", "TRUE", "FALSE", "MALE", "LOW", "HIGH", "GOOD", "BAD", "ON", "OFF"}


@dataclass(frozen=True)
class CategoryColumn(Column):
    """Levels. The values are `Objects` of texts, of which two may be the same level."""

    kind: ClassVar[str] = "categorical"
    title: ClassVar[str] = "Categories"

    #: Usual markers that are real levels here, such as the region code NA.
    not_missing: tuple[str, ...] = ()
    #: The levels are true and false, so 1 and 0 mean the same.
    boolean: bool = False
    #: Digits in a zero-padded code, so that the number 2139 finds the level "02139".
    code_width: int = 0
    #: Levels keep their digits, as 250.1 and 250.10 were both among them.
    verbatim: bool = False
    #: For numbers or dates that were made categorical, how they are read. Levels are their values.
    scalar: ScalarColumn | None = None
    #: Levels with a fraction are rounded to float32, so that a float of either width finds them.
    float32: bool = False

    @classmethod
    def of(cls, name: str, cells: Cells, hints: Hints) -> Self:
        """Choose how to read any column as levels. The reason is a remark to add to one, or ""."""
        objects = cells.objects()
        texts = {text.strip() for text in map(level_text, objects.values) if text} - {""}
        real_markers = set() if hints.marks_missing_in_text else texts & TEXT_MARKERS
        real_markers |= {"NA"} if _na_is_a_code(name, texts) else set()
        column = cls(name, "", hints.missing, not_missing=tuple(sorted(real_markers)))
        texts = texts - TEXT_MARKERS - set(hints.missing)
        forms = Counter(map(canonical, texts))
        if forms and forms.keys() <= TRUTH.keys():
            return replace(column, boolean=True)
        if forms and all(isinstance(value, SPANS) for value in objects.sample()):
            return replace(column, scalar=NumberColumn(name, unit=DURATION))
        if all(map(str.isdigit, forms)):
            if not any(code[0] == "0" and code != "0" for code in forms):
                return column
            widths = set(map(len, forms))
            width = widths.pop() if len(widths) == 1 else 0
            return replace(column, reason="; zero-padded codes", code_width=width)
        spelled_twice = [text for text, spellings in forms.items() if spellings > 1]
        if any(re.fullmatch(r"-?[0-9]+\.[0-9]+", text) for text in spelled_twice):
            return replace(column, verbatim=True)
        return column._with_scalar(sorted(texts), cells, hints)

    def _with_scalar(self, texts: list[str], cells: Cells, hints: Hints) -> Self:
        # Every level must be read as one, so a few are enough to rule it out.
        some = [text for text in texts[:: len(texts) // 8 + 1] if re.search("[1-9]", text)]
        if some and all(ANY_NUMBER.parse(t) is None and not ANY_DATE.parse(t) for t in some):
            return self
        reading = None
        with contextlib.suppress(InputError):  # "inf" is a level like any other
            reading = recognised((DateColumn, NumberColumn), self.name, Objects(texts), hints)
        form = reading.column if reading and not reading.strays else None
        if isinstance(form, DateColumn) and not form.time_of_day:
            if isinstance(cells, Typed):  # its text is in UTC, and ONNX is given its own
                form = replace(form, zone=None).read(cells, hints).column
            dates = DateColumn(self.name, day_first=bool(form.day_first), offsets=form.offsets)
            return replace(self, scalar=dates)
        if not isinstance(form, NumberColumn) or form.unit or not form.decimal:
            return self
        if any(text[-1].isalpha() for text in texts):  # 4K and 8K are names
            return self
        column = replace(self, scalar=replace(form, abbreviated=False))
        # Rounding must merge no levels, and cut none short that a person wrote.
        rounded = {v: as_float32(v) for v in column.read(cells, hints).values.values if v}
        is_lossless = all(len(level) > 12 or level == short for level, short in rounded.items())
        return replace(column, float32=is_lossless and len(set(rounded.values())) == len(rounded))

    def read(self, cells: Cells, hints: Hints) -> Reading:
        objects = cells.objects()
        texts = list(map(text_of if self.legacy else level_text, objects.values))
        if self.scalar:
            texts = _as_values(texts, replace(self.scalar, missing=self.missing), hints)
        levels = [text if text is None else self.level(text) for text in texts]
        return Reading(self, Objects(levels, objects.codes))

    def read_one(self, value: Any) -> Objects | None:
        if self.scalar or type(value) not in _PLAIN_TYPES:
            return None
        text = value if type(value) is str else text_of(value)
        return Objects([text if text is None else self.level(text)])

    def level(self, text: str) -> str | None:
        """The level that a text spells, or None for a missing value."""
        level = text.strip() if self.verbatim and text.isascii() else canonical(text)
        if level in self._missing_levels:
            return None
        if "-" in level or "+" in level:
            is_scientific = not (self.legacy or self.verbatim) and _SCIENTIFIC.fullmatch(level)
            level = str(text_of(float(level))) if is_scientific else level
        if self.float32:
            level = as_float32(level)
        if self.boolean:
            return {"1": "true", "0": "false"}.get(level, level)
        return level.zfill(self.code_width) if level.isdigit() else level

    @functools.cached_property
    def _missing_levels(self) -> frozenset[str]:
        return TEXT_MARKERS.difference(self.not_missing).union(map(canonical, self.missing), [""])

    def summary(self, values: Objects) -> Counts:
        return values.counts()

    def merged(self, summaries: Sequence[Counts]) -> Counts:
        total: Counter[str | None] = Counter()
        for counts in summaries:
            total.update(counts)
        return dict(total.most_common(_MOST_COUNTED_LEVELS))

    def features(self, sample: Objects, summary: Counts, named: Namer) -> Features:
        return Features(categories=[fit_category(self.name, summary)])

    def suits(self, feature: object) -> bool:
        return feature.part == "value" if isinstance(feature, Category) else super().suits(feature)

    @property
    def note(self) -> str:
        return self.scalar.note if isinstance(self.scalar, NumberColumn) else ""

    def validate(self) -> None:
        super().validate()
        is_possible = self.code_width <= 2**20
        require(is_possible, f"column {quoted(self.name)} has an impossible code width")


_LABELS = CategoryColumn("", not_missing=tuple(TEXT_MARKERS))


def _as_values(texts: list[str | None], scalar: ScalarColumn, hints: Hints) -> list[str | None]:
    """Write each text that is a number or a date in the one way in which its value is written."""
    values, is_date = np.full(len(texts), np.nan), isinstance(scalar, DateColumn)
    with contextlib.suppress(InputError):
        values = scalar.read(Objects(texts), hints).values
    return [
        text
        if value != value
        or (text or "").strip().lstrip("-").isdigit()
        or str(text).lower() in TRUTH
        else text_of(np.datetime64(round(value * 1e6), "us") if is_date else value)
        for text, value in zip(texts, values.tolist(), strict=True)
    ]


def level_text(value: Any) -> str | None:
    """Write a value as text: a whole float in all its digits, and a list as JSON does."""
    if isinstance(value, np.floating) and value.is_integer():
        return text_of(float(value))
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
        with contextlib.suppress(TypeError, ValueError):
            return json.dumps(value.tolist() if isinstance(value, np.ndarray) else value)
    return text_of(value)


def as_float32(level: str) -> str:
    """A number with a fraction in the digits that float32 keeps; any other level as it is."""
    return str(text_of(np.float32(level))) if FRACTION.fullmatch(level) else level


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
    return _LABELS.level(level_text(label) or "") or ""


def _loose_label_key(label: Any) -> str:
    text = _label_key(label)
    if moment := ANY_DATE.parse(text):
        return str(moment[0])
    return as_float32({"true": "1", "false": "0"}.get(text, text))


def _na_is_a_code(name: str, levels: Iterable[str]) -> bool:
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
