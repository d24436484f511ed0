"""What the kinds share whose cells each become one float, as numbers and dates do."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from ..._arrays import Array
from ..cells import Cells, Hints, Objects, text_of
from ..columns import TEXT_MARKERS, Column, Namer, Reading
from ..disclosure import short_hash
from ..features import Category, Features, Number, fit_number

#: Missing among numbers and dates, in any case. Among words, "none" or "-" is an answer.
VALUE_MARKERS = frozenset(
    {marker.lower() for marker in TEXT_MARKERS}
    | {"", "-", "--", "---", "–", "—", ".", "..", "-nan", "n.a.", "n.a", "none", "nil", "missing"}
    | {"(null)", "(blank)", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#na"}
    | {":", "...", "…", "***"}  # as statistics offices write
)
Convention = TypeVar("Convention", str, bool)

_FEWEST_TO_OVERRULE = 3  # different values; one odd row must not change how the others are read
_INVISIBLE = re.compile("[\u061c\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_OTHER_SCRIPTS = re.compile(r"(?![0-9])\d|[\uff01-\uff5e\uffe0-\uffe6\u3000]")
_ARABIC_MARKS = str.maketrans("\u066a\u066b\u066c", "%.'")


@dataclass(frozen=True)
class ScalarColumn(Column):
    """A kind whose values are floats (rows,). A subclass needs only `candidates` and `parse`."""

    #: Types that settle the kind: (Python types, NumPy's dtype kinds, the column's fields).
    own_types: ClassVar[Sequence[tuple[Any, str, dict[str, Any]]]] = ()
    parts: ClassVar[Sequence[str]] = ("value",)  # that its numbers may be

    #: `short_hash` of each stray value of training. Such values are missing, with no warning.
    stray_hashes: tuple[int, ...] = ()

    @classmethod
    def candidates(cls, name: str, sample: list[str]) -> list[Self]:
        """The columns of this kind that these texts may be, each with its reason, best first."""
        raise NotImplementedError

    def parse(self, text: str) -> Any:
        """The value in a trimmed text, or None if it is not of this kind."""
        raise NotImplementedError

    def accepted(self, reading: Reading, cells: Cells) -> Self | None:
        """The column as training's reading settles it, or None if the values are only labels."""
        return reading.column

    def read(self, cells: Cells, hints: Hints) -> Reading:
        return self._parsed(cells.objects(), self._parse_cell)

    def _parse_cell(self, value: Any) -> float | None:
        text = present_text(value, self.missing)
        return np.nan if text is None else self.parse(text)

    def _parsed(self, cells: Objects, parse: Callable[[Any], float | None]) -> Reading:
        """Read each distinct cell with `parse`, giving NaN for missing and None for a stray."""
        results = list(map(parse, cells.values))
        reading = Reading(self, cells.per_row(np.array(results, np.float64)))
        if None in results:
            pairs = zip(results, cells.values, strict=True)
            is_stray = [result is None and not self._was_stray(cell) for result, cell in pairs]
            if len(rows := np.flatnonzero(cells.per_row(np.array(is_stray)))):
                strays = cells[rows]
                texts = [str(text_of(value)).strip() for value in strays.values]
                reading.strays = Objects(texts, strays.codes).counts()
                reading.first_stray = int(rows[0])
        return reading

    def _was_stray(self, value: Any) -> bool:
        return short_hash(str(text_of(value)).strip(), len(self.stray_hashes)) in self.stray_hashes

    def summary(self, values: Array) -> Array:
        """The least value, the greatest, and NaN if any is missing."""
        ends = [np.fmin.reduce(values), np.fmax.reduce(values)]
        return np.array(ends + [np.nan] * bool(np.isnan(values).any()), np.float64)

    def merged(self, summaries: Sequence[Array]) -> Array:
        return self.summary(np.concatenate(summaries))

    def features(self, sample: Array, summary: Array, named: Namer) -> Features:
        values = with_ends(sample, summary)
        has_gaps = 0 < np.isnan(values).sum() < len(values)
        gaps = [Category(self.name, "missing", (None, "present"))] * bool(has_gaps)
        return Features(self._numbers(values), gaps)

    def suits(self, feature: object) -> bool:
        if isinstance(feature, Number):
            return feature.part in self.parts
        return not isinstance(feature, Category) or feature.part == "missing"

    def _numbers(self, values: Array) -> list[Number | None]:
        return [fit_number(self.name, values)]


def recognised(
    kinds: Sequence[type[ScalarColumn]], name: str, cells: Objects, hints: Hints
) -> Reading | None:
    """Read text as the candidate that parses most of it, or give None if it is words or codes."""
    sample = _sample(cells.sample(), hints) or _sample(cells.values, hints)
    if not any(map(str.isdigit, "".join(sample))):
        return None
    most = sample[: len(sample) // 2 + 1]  # a candidate that parses none of these cannot win
    candidates = [
        column
        for kind in kinds
        for column in kind.candidates(name, sample)
        if any(column.parse(text) is not None for text in most)
    ]
    parsed = [sum(column.parse(text) is not None for text in sample) for column in candidates]
    if 2 * max(parsed, default=-1) < len(sample):
        return None
    return read_as(candidates[parsed.index(max(parsed))], cells, hints)


def read_as(column: ScalarColumn, cells: Cells, hints: Hints) -> Reading | None:
    """Read training's cells as a column, unless it rejects them."""
    reading = replace(column, missing=hints.missing).read(cells, hints)
    reading.column = column.accepted(reading, cells)
    return reading if reading.column else None


def _sample(values: list[Any], hints: Hints) -> list[str]:
    texts = dict.fromkeys(present_text(value, hints.missing) for value in values)
    return [with_ascii_digits(text) for text in texts if text is not None][:600]


def with_ends(sample: Array, ends: Array) -> Array:
    """A sample's values and those of `ends` that it lacks, so that no row is counted twice."""
    lacking = [end for end in ends if not (sample == end if end == end else sample != sample).any()]
    return np.append(sample, lacking) if lacking else sample


def present_text(value: Any, markers: Sequence[str]) -> str | None:
    """A cell's trimmed text, or None if that stands for a missing value among numbers or dates."""
    text = (text_of(value) or "").strip()
    return None if text.lower() in VALUE_MARKERS or text in markers else text


def with_ascii_digits(text: str) -> str:
    """Text with the digits and signs of any script as ASCII, and without invisible marks."""
    if text.isascii():
        return text
    return _OTHER_SCRIPTS.sub(
        lambda found: str(unicodedata.decimal(found[0], unicodedata.normalize("NFKC", found[0]))),
        _INVISIBLE.sub("", text).translate(_ARABIC_MARKS),
    ).strip()


def trimmed_texts(values: list[Any]) -> list[str]:
    return [value.strip() for value in values if isinstance(value, str)]


def shown_convention(
    proofs: Mapping[Convention, int], is_trained: bool, hints: Hints
) -> Convention | None:
    """The one convention that a column's values prove, if they are enough to go by.

    `proofs` counts the values that can be read under one convention only.
    """
    proven = [convention for convention, count in proofs.items() if count]
    needed = _FEWEST_TO_OVERRULE if is_trained and not hints.is_file else 1
    return proven[0] if len(proven) == 1 and proofs[proven[0]] >= needed else None
