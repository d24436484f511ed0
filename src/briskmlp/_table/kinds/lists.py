"""Equally long lists of numbers, such as embeddings: as sequences, or written out as text."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..._arrays import Array
from ..._errors import InputError, require
from ..._messages import counted, quoted
from ..cells import Cells, Hints, Objects, is_missing, text_of
from ..columns import Column, Namer, Reading
from ..features import Derivation, Features, fit_number, smooth_number
from ..table import Table
from .numbers import missing_numbers
from .scalars import present_text

MAX_LENGTH = 2**14
_SHORT_LIST = 16  # entries that count as so many columns; those of a longer list weigh as one
# As JSON, Python, NumPy and PostgreSQL write them. "(3.50)" is an accountant's negative number.
_WRITTEN = re.compile(r"\[.*\]|\{[^:]*\}|\((?=.*,[ )]).*\)", re.DOTALL)
_NUMPY_TYPE = re.compile(r"np\.\w+\(|\)")
_WORDS = {"null": "nan", "none": "nan", "na": "nan", "": "nan", "true": "1", "false": "0"}


@dataclass(frozen=True)
class ListColumn(Column):
    """Lists of numbers, as float32 (rows, length). A missing or empty list is a row of NaN."""

    kind: ClassVar[str] = "list"
    title: ClassVar[str] = "Lists"
    holds_lists: ClassVar[bool] = True
    refuses_strays: ClassVar[bool] = True
    measure: ClassVar[str] = "norm "

    length: int = 0

    @classmethod
    def of(cls, name: str, cells: Cells, hints: Hints) -> Self | None:
        """The column with the commonest length of its lists, or None if it mostly holds none."""
        column = cls(name, missing=hints.missing)
        sample = cells.sample(50) if isinstance(cells, Objects) else []
        found = [_entries(value, column) for value in sample]
        lengths = Counter(len(entries) for entries in found if entries is not None and len(entries))
        if lengths.total() <= sum(entries is None for entries in found):
            return None
        length = lengths.most_common(1)[0][0]
        return replace(column, reason=f"{counted(length, 'number')} each", length=length)

    def read(self, cells: Cells, hints: Hints) -> Reading:
        objects = cells.objects()
        values = np.full((len(objects.values), self.length), np.nan, np.float32)
        faults: list[str | None] = [None] * len(values)
        for index, value in enumerate(objects.values):
            entries = _entries(value, self)
            if entries is None:
                faults[index] = str(text_of(value))
            elif len(entries) == self.length:
                with np.errstate(over="ignore"):
                    values[index] = entries
            elif len(entries):
                faults[index] = f"a list of {len(entries):,}"
        for marker in missing_numbers(self.missing):
            values[values == marker] = np.nan
        if np.isinf(values).any():
            raise InputError(
                f"Column {quoted(self.name)} has lists with infinity, or numbers beyond 3e38. "
                "Replace those with a smaller number or a missing value."
            )
        reading = Reading(self, objects.per_row(values))
        if any(faults):
            reading.strays = Objects(faults, objects.codes).counts()
            reading.strays.pop(None, None)  # type: ignore[call-overload]
            reading.first_stray = int(objects.per_row(np.array(list(map(bool, faults)))).argmax())
        return reading

    def features(self, sample: Array, summary: None, named: Namer) -> Features:
        parts = [*(f"{self.name}[{at}]" for at in range(self.length)), f"{self.name}:missing"]
        entries = Entries(self.name, named(parts))
        *values, gaps = entries.columns(Table({self.name: sample}, len(sample)))
        pairs, share = zip(entries.names, values, strict=False), float(np.mean(gaps == 1))
        if self.length <= _SHORT_LIST:
            numbers = [fit_number(name, column) for name, column in pairs]
        else:
            numbers = [smooth_number(*pair, None, math.sqrt(self.length)) for pair in pairs]
        numbers.append(fit_number(entries.names[-1], gaps))
        return Features([n and replace(n, missing_share=share) for n in numbers], (), [entries])

    def suits(self, feature: object) -> bool:
        return isinstance(feature, Entries) and len(feature.names) == self.length + 1

    def measured(self, values: Array) -> Array:
        norms = np.sqrt(np.nansum(np.square(values, dtype=np.float64), axis=1))
        # Rounded, as lists that were scaled to one norm differ in it only by noise.
        return np.where(np.isnan(values).all(axis=1), np.nan, norms.round(3))

    def shown(self, values: Array) -> Array:
        texts = np.array([f"[{first:.3g}, …]" for first in values[:, 0]], object)
        return np.where(np.isnan(values).all(axis=1), np.nan, texts)

    @property
    def contents(self) -> str:
        return f"lists of {counted(self.length, 'number')}"

    def validate(self) -> None:
        super().validate()
        require(0 < self.length <= MAX_LENGTH, "a column's lists have an impossible length")


@dataclass(frozen=True)
class Entries(Derivation):
    """The entries of a column of equally long lists, each as a column."""

    kind = "entries"
    column: str
    names: tuple[str, ...]  # one for each entry, and a last for the share of them that is missing

    @property
    def sources(self) -> tuple[tuple[str, ...], ...]:
        return ((self.column,),) * len(self.names)

    def columns(self, table: Table) -> Array:
        entries = table[self.column].T
        return np.vstack([entries, np.isnan(entries).mean(axis=0)], dtype=np.float32)

    def is_sound(self, kinds: Mapping[str, str]) -> bool:
        return kinds.get(self.column) == "list"


def _entries(value: Any, column: ListColumn) -> Array | None:
    """A cell's numbers, of which a missing value has none; or None if it is no list of them."""
    if is_missing(value) or (isinstance(value, str) and not present_text(value, column.missing)):
        return np.zeros(0)
    if isinstance(value, str):
        if not _WRITTEN.fullmatch(text := value.strip().lower()):
            return None
        if column.legacy and text.startswith("(") and ", " not in text:
            return None
        text = text if column.legacy else re.sub(r",\)$", ")", text)  # a tuple of one
        text = _NUMPY_TYPE.sub("", text[1:-1]) if "np." in text else text[1:-1]
        value = [_WORDS.get(w.strip(), w) for w in text.split("," if "," in text else None)]
    elif isinstance(value, np.ma.MaskedArray):
        value = value.tolist()
    elif isinstance(value, np.ndarray) and value.dtype.kind in "cMm":
        return None
    try:
        try:
            entries = np.asarray(value, np.float64)
        except TypeError:  # pandas' NA is no float
            entries = np.array([None if is_missing(entry) else entry for entry in value], float)
    except (TypeError, ValueError, OverflowError):
        return None
    return entries if entries.ndim == 1 else None
