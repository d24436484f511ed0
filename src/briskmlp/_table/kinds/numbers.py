"""Numbers as people write them: 1,234.5 and 1.234,5 and $12 and 7% and (3.50) and 66K."""

import datetime as dt
import functools
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import numpy as np

from ..._arrays import Array
from ..._errors import InputError
from ..._messages import counted, quoted
from ..cells import Cells, Hints, Objects, Typed, text_of
from ..columns import Reading
from .durations import parse_duration
from .scalars import ScalarColumn, present_text, shown_convention, trimmed_texts, with_ascii_digits

DURATION = "duration"  # as a column's unit: spans of time, read as seconds
SPANS = (dt.timedelta, np.timedelta64)
TRUTH = {"true": 1.0, "false": 0.0}

_CODES = "USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|HKD|SGD|BRL|MXN|ZAR|SEK|NOK|DKK|PLN|KRW"
_CURRENCY = (
    r"(?:(?:US|CA|AU|NZ|HK|MX|NT|[RACS])?\$|[€£¥₹₩₽₺₪₫฿₴₦₱]"
    rf"|(?<![A-Za-z])(?:{_CODES}|Rs\.?)(?![A-Za-z]))"
)
_LEGACY_CURRENCY = r"(?:R\$|US\$|[$€£¥₹₩₽₺]|\b(?:USD|EUR|GBP|CHF)\b)"
_SYMBOL = re.compile(f"{_CURRENCY}|%")
_SYNONYMS = {"US$": "$", "USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "KRW": "₩", "BRL": "R$"}
_SYNONYMS |= {"INR": "₹", "Rs": "₹", "Rs.": "₹"}
_POWERS = {
    name: power
    for power, names in {
        3: "k K thousand Tsd.",
        4: "万",
        6: "M MM mn Mn million Million Mio Mio.",
        8: "億 亿",
        9: "B bn Bn billion Billion Mrd Mrd.",
        12: "T tn Tn trillion Trillion",
    }.items()
    for name in names.split()
}
_POWERS_OF_MONEY = _POWERS | {"m": 6, "b": 9}  # without a currency, these are metres and bytes
_ABBREVIATED = re.compile(r"(.*[0-9])\s?([A-Za-z万億亿]{1,8}\.?)(\)?)")
_DASH = "[-–—−]"
_ZERO_AMOUNT = re.compile(rf"\(?(?:{_CURRENCY}\s*{_DASH}{{1,2}}|{_DASH}\s*{_CURRENCY})\)?")
_NO_CENTS = re.compile(rf"(?<=[0-9])[.,]{_DASH}{{1,2}}(?=\s*{_CURRENCY}?$)")  # 12,- is 12,00
_FOOTNOTE = re.compile(r"(?<=[0-9%]) ?(?:[*#†‡]{1,3}|\([a-z]\)|\[[a-z]\])$")  # 8.9* is estimated
_GROUPING = "[ \u00a0\u202f\u2009'’]"  # groups digits under either decimal mark
_INDIAN_GROUPS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_PADDED = re.compile(r"0[0-9]+|[0-9]{20,}")  # digits that are a label, and no count
_FEWEST_WITH_UNIT = 6  # different values; fewer make as good a category
_DISTINCT_ENOUGH = 0.99  # the share of different values that floats must keep apart
_LONGEST = 400  # characters
_PLAIN_TYPES = {float, int, bool, *(np.dtype(code).type for code in "?bhilqBHILQfd")}


def _grammar(decimal: str, *groupings: str) -> re.Pattern[str]:
    whole = "|".join(["[0-9]+", rf"[1-9][0-9]{{0,2}}(?:{_GROUPING}[0-9]{{3}})+", *groupings])
    return re.compile(
        rf"[+-]?(?:(?:{whole})(?:{decimal}[0-9]*)?|{decimal}[0-9]+)(?:[eE][+-]?[0-9]+)?"
    )


_GRAMMARS = {
    ".": _grammar(r"\.", r"[1-9][0-9]{0,2}(?:,[0-9]{3})+", _INDIAN_GROUPS),
    ",": _grammar(",", r"[1-9][0-9]{0,2}(?:\.[0-9]{3})+"),
}
_OTHER_MARK = {".": ",", ",": "."}
_NOT_DIGITS = {mark: re.compile(f"[{other}]|{_GROUPING}") for mark, other in _OTHER_MARK.items()}
# A float holds all that these say: they are no padded or overlong codes.
_PLAIN = {
    mark: re.compile(rf"^-?(?:0|[1-9][0-9]{{0,14}})(?:[{mark}][0-9]+)?(?:[eE][+-]?[0-9]+)?$")
    for mark in ".,"
}
_EITHER_WAY = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_ORNAMENTED = re.compile(r"[^0-9.,eE+\- ]|-$")
_SIGNS, _LEGACY_SIGNS = (
    re.compile(rf"^([(+-]?)\s*{currency}\s*|\s*(?:{currency}|%)(\)?)$")
    for currency in (_CURRENCY, _LEGACY_CURRENCY)
)
_NEGATIVE = re.compile(r"^\(([0-9.,][^()]*)\)$|^([0-9.,]+)-$")
_WITH_UNIT = re.compile(r"(.*[0-9])\s?((?:[^\W\d_]|[°\"″′])[^\s,;]{0,15})")
_NUMERIC_MARKER = re.compile(r"[+-]?([0-9]+(\.[0-9]*|,[0-9]{1,2})?(e[+-]?[0-9]+)?|inf)", re.I)


@dataclass(frozen=True)
class NumberColumn(ScalarColumn):
    """Numbers, and spans of time in seconds."""

    kind: ClassVar[str] = "numeric"
    title: ClassVar[str] = "Numbers"
    own_types: ClassVar[Sequence[Any]] = (  # to Python, NumPy's spans are numbers too
        (SPANS, "m", {"reason": "durations, in seconds", "unit": DURATION}),
        ((Real, Decimal, np.bool_), "iuf", {"reason": "numbers", "abbreviated": True}),
    )

    #: The marks seen in numbers held as text ("" for none). They settle a later "1,234".
    decimal: Literal["", ".", ","] = ""
    thousands: str = ""
    #: What follows each number, as in "142 min", or DURATION.
    unit: str = ""
    #: The currency and percent signs of training; no other is taken. None takes any.
    symbols: tuple[str, ...] | None = None
    #: K, M, B and the like multiply the number before them.
    abbreviated: bool = False

    @classmethod
    def candidates(cls, name: str, sample: list[str]) -> list[Self]:
        found = [cls(name, "numbers", abbreviated=_are_abbreviated(sample))]
        unit, with_unit = Counter(map(unit_of, sample)).most_common(1)[0]
        if unit and with_unit >= max(_FEWEST_WITH_UNIT, 0.9 * len(sample)):
            found.append(cls(name, f"numbers, in {quoted(unit)}", unit=unit))
        spans = sum(parse_duration(text) is not None for text in sample)
        if len(sample) >= _FEWEST_WITH_UNIT and 2 * spans >= len(sample):
            found.append(cls(name, "durations, in seconds", unit=DURATION))
        return found

    def accepted(self, reading: Reading, cells: Cells) -> Self | None:
        """Reject digits such as the postal code 02139, and amounts in several currencies."""
        texts, symbols = list(map(with_ascii_digits, reading.texts)), symbols_in(reading.texts)
        has_fractions = re.search("[0-9][.,][0-9]", "\n".join(texts))
        is_padded = any(map(_PADDED.fullmatch, texts)) and not has_fractions
        if is_padded or len(set(symbols) - {"%"}) > 1 or _are_long_codes(cells, reading.values):
            return None
        return replace(reading.column, symbols=symbols)

    def read(self, cells: Cells, hints: Hints) -> Reading:
        if isinstance(cells, Typed) and cells.array.dtype.kind != "M":
            is_span = cells.array.dtype.kind == "m"
            array = cells.array / np.timedelta64(1, "s") if is_span else cells.array
            reading = Reading(self, array if array.dtype.kind == "f" else array.astype(np.float64))
        else:
            reading = self._read_objects(cells.objects(), hints)
        values = reading.values
        for marker in missing_numbers(self.missing):
            values = np.where(values == marker, np.nan, values)
        if np.isinf(values).any():
            count = counted(int(np.isinf(values).sum()), "infinite value")
            raise InputError(
                f"Column {quoted(self.name)} has {count}. Replace infinity with a number or a "
                "missing value (in a file, with --na-values=inf,-inf)."
            )
        reading.values = values
        if self.symbols == () and "%" in symbols_in(reading.texts):
            reading.doubt += (
                f" Column {quoted(self.name)} has percent signs, unlike in training, and 7% was "
                "read as 0.07. Write the values as training had them."
            )
        return reading

    def read_one(self, value: Any) -> Array | None:
        kind = type(value)
        if kind is str:
            if not _PLAIN["."].fullmatch(value) or _EITHER_WAY.fullmatch(value):
                return None
        elif value is None:
            value = math.nan
        elif kind not in _PLAIN_TYPES or (kind is int and abs(value) > 1e300):
            return None
        if math.isinf(number := float(value)):
            return None
        # Closeness is enough for doubt, as a float32 matches a marker that is rounded likewise.
        if self.missing and any(
            math.isclose(number, marker, rel_tol=1e-6) for marker in missing_numbers(self.missing)
        ):
            return None
        return np.array([number])

    def parse(self, text: str) -> float | None:
        """The number in a text. The decimal mark settles a text that has two readings."""
        decimal = self.decimal or "."
        if _PLAIN[decimal].match(text):
            return float(text.replace(",", "."))
        if len(text) > _LONGEST:
            return None
        bare, symbol, power = _legacy_parts(text, self.unit) if self.legacy else _parts(text, self)
        if symbol and self.symbols and symbol not in self.symbols:
            return None
        for mark in decimal, _OTHER_MARK[decimal]:
            if _GRAMMARS[mark].fullmatch(bare):
                digits = _NOT_DIGITS[mark].sub("", bare).replace(",", ".")
                is_scaled = power and "e" not in digits.lower()
                number = float(f"{digits}e{power}" if is_scaled else digits)
                return number / 100 if symbol == "%" else number
        if _INFINITY.fullmatch(bare):
            return float(bare)
        return parse_duration(text) if self.unit == DURATION else None

    @property
    def contents(self) -> str:
        units = self.symbols or {self.unit} - {"", DURATION}
        return "numbers" + f" in {' or '.join(units)}" * bool(units)

    @property
    def note(self) -> str:
        return "Decimal mark: comma." * (self.decimal == ",")

    def _read_objects(self, cells: Objects, hints: Hints) -> Reading:
        """Read plain numbers in bulk, where the container can, and the others one by one."""
        texts, rest = trimmed_texts(cells.sample(1000)), cells
        mark = _settled(self, texts, hints)[0].decimal or "."
        plain = cells.bulk_floats(_PLAIN[mark].pattern, mark)
        if plain is not None:
            rest = cells[rows := np.flatnonzero(np.isnan(plain))]
        if plain is not None or len(cells.values) > 1000:
            texts += [text for text in trimmed_texts(rest.values) if not _PLAIN[mark].match(text)]
        column, doubt, marks = _settled(self, texts, hints)
        if plain is not None and (column.decimal or ".") != mark:  # the sample misled
            plain, rest = None, cells
        reading = replace(column._parsed(rest, column._parse_cell), doubt=doubt, texts=texts)
        if marks.ambiguous or any(marks.proofs.values()):
            reading.convention = column.decimal, bool(marks.ambiguous)
        if plain is not None:
            plain[rows], reading.values = reading.values, plain
            reading.first_stray = int(rows[reading.first_stray]) if len(rows) else 0
        return reading

    def _parse_cell(self, value: Any) -> float | None:
        if isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64):
            return float(str(value) if isinstance(value, int) and abs(value) > 1e300 else value)
        if (text := present_text(value, self.missing)) is None:
            return math.nan
        number = float(text) if isinstance(value, SPANS) else self.parse(text)
        return TRUTH.get(text.lower()) if number is None else number


ANY_NUMBER = NumberColumn("", abbreviated=True)


@functools.lru_cache(1024)
def missing_numbers(markers: tuple[str, ...]) -> list[float]:
    """Those of the markers that are numbers, such as -200."""
    return [float(text.replace(",", ".")) for text in markers if _NUMERIC_MARKER.fullmatch(text)]


def symbols_in(texts: Iterable[str]) -> tuple[str, ...]:
    """The currency and percent signs beside the numbers among some texts, each in one spelling."""
    signed = (text for text in set(texts) if len(text) <= _LONGEST and _ORNAMENTED.search(text))
    found = {symbol for bare, symbol, _ in map(_parts, signed) if _is_bare_number(bare)}
    return tuple(sorted(found - {""}))


def _are_long_codes(cells: Cells, values: Array) -> bool:
    """Whole numbers too long for a float, which merge in one or repeat as no measurement does."""
    if not np.fmax.reduce(np.abs(values), initial=0) >= 1e15:
        return False
    whole = set()
    for value in cells.objects().values:
        if isinstance(value, float | np.floating) and value == value:
            return False
        text = (text_of(value) or "").strip()
        if re.fullmatch(r"-?[0-9]{1,400}", text):
            whole.add(int(text))
        elif isinstance(value, Decimal) or re.search("[0-9][.,eE][-+0-9]", text):
            return False
    is_rounded = all(number % 1000 == 0 for number in whole)  # as time stamps in nanoseconds are
    merges = len(set(map(float, whole))) < _DISTINCT_ENOUGH * len(whole)
    return merges or (not is_rounded and 2 * len(whole) <= int(np.sum(values == values)))


def _are_abbreviated(texts: Collection[str]) -> bool:
    """Whether K, M or B after a number multiplies it here, unlike in seat 12B or 300.5 K."""
    found = [text for text in texts if (p := _parts(text[:100]))[2] and _is_bare_number(p[0])]
    if len(found) == len(texts) and all(re.fullmatch("[0-9.,+-]+ [KMT]", text) for text in found):
        return len({text[-1] for text in found}) != 1
    is_amount = any(re.search("[.,][0-9]|[a-z万億亿]{2}", t) or _SYMBOL.search(t) for t in found)
    thousands = sum(text[-1] in "kK万" for text in found)
    return not found or is_amount or (len(texts) > 5 and 4 * thousands >= len(found) > 1)


def unit_of(text: str) -> str:
    """What follows a number, in the singular: "year" for "3 years"."""
    found = _WITH_UNIT.fullmatch(text[:100])
    return (found[2].removesuffix("s") if len(found[2]) > 2 else found[2]) if found else ""


def _parts(text: str, column: NumberColumn = ANY_NUMBER) -> tuple[str, str, int]:
    """A number's digits with a plain leading minus, its currency or percent sign, and its power."""
    text = with_ascii_digits(text)
    if column.unit and unit_of(text) == column.unit:
        text = _WITH_UNIT.sub(r"\1", text)
    if not _ORNAMENTED.search(text):
        return text, "", 0
    text = _FOOTNOTE.sub("", text)
    symbol, power = (found[0] if (found := _SYMBOL.search(text)) else ""), 0
    text = "0" if _ZERO_AMOUNT.fullmatch(text) else _NO_CENTS.sub("", text)
    text = _SIGNS.sub(r"\1\2", re.sub("^[−–]", "-", text), count=1)
    powers = _POWERS_OF_MONEY if symbol else _POWERS
    if column.abbreviated and (found := _ABBREVIATED.fullmatch(text)) and found[2] in powers:
        text, power = found[1] + found[3], powers[found[2]]
    if not text.endswith(",)"):  # a tuple of one
        text = _NEGATIVE.sub(r"-\1\2", re.sub("^[−–]", "-", text))
    return text, _SYNONYMS.get(symbol, symbol), power


def _legacy_parts(text: str, unit: str) -> tuple[str, str, int]:
    symbol = "%" if text.endswith("%") else ""
    if unit and unit_of(text) == unit:
        text = _WITH_UNIT.sub(r"\1", text)
    text = _LEGACY_SIGNS.sub(r"\1\2", re.sub("^[−–]", "-", text), count=1)
    return _NEGATIVE.sub(r"-\1\2", text), symbol, 0


def _is_bare_number(bare: str) -> bool:
    return any(grammar.fullmatch(bare) for grammar in _GRAMMARS.values())


@dataclass(frozen=True)
class Marks:
    """What some texts show of their decimal mark."""

    proofs: dict[str, int]  # for each mark, the texts that only it can read, as 1,5 and 1,234.5
    ambiguous: str  # a text that reads either way, such as 1,234; "" if there is none
    seen: set[str]


def find_marks(texts: Iterable[str], column: NumberColumn = ANY_NUMBER) -> Marks:
    proofs, ambiguous, seen = dict.fromkeys(".,", 0), "", set[str]()
    for text in map(with_ascii_digits, dict.fromkeys(texts)):
        if ("." not in text and "," not in text) or len(text) > _LONGEST:
            continue
        bare = _parts(text, column)[0]
        fitting = [mark for mark, grammar in _GRAMMARS.items() if grammar.fullmatch(bare)]
        if len(fitting) == 1:
            proofs[fitting[0]] += 1
        elif not ambiguous and _EITHER_WAY.fullmatch(bare):
            ambiguous = bare
        seen.update(mark for mark in ".," if fitting and mark in bare)
    return Marks(proofs, ambiguous, seen)


def _settled(
    column: NumberColumn, texts: list[str], hints: Hints
) -> tuple[NumberColumn, str, Marks]:
    """Choose the decimal mark: by the user's word, the values, the file, training, or a guess."""
    marks, doubt = find_marks(texts, column), ""
    if not marks.seen and not hints.decimal:
        return column, doubt, marks
    mark = marks.ambiguous[-4:-3]
    is_trained = bool(mark and column.decimal and mark in column.decimal + column.thousands)
    shown = shown_convention(marks.proofs, is_trained, hints)
    decimal: Any = hints.decimal or shown or hints.file_decimal
    if not decimal and (is_trained or not mark):
        decimal = column.decimal or "."
    elif not decimal:
        decimal = mark if hints.continental else "."
        if mark == "," or hints.continental:
            doubt = (
                f"Numbers such as {quoted(marks.ambiguous)} in column {quoted(column.name)} are "
                f"ambiguous, and {mark!r} was read as the "
                f"{'decimal' if mark == decimal else 'thousands'} mark. Settle it with "
                "--decimal ',' or --decimal '.' (in Python, with decimal=)."
            )
    if mark and column.decimal and not (hints.decimal or doubt):
        differs = decimal != column.decimal
        if (differs and not hints.is_file) or (not differs and marks.proofs[_OTHER_MARK[decimal]]):
            doubt = (
                f"Column {quoted(column.name)} has numbers with another decimal mark than in "
                f"training; {quoted(marks.ambiguous)} was read with {decimal!r} as that mark."
            )
    thousands = "".join(marks.seen - {decimal}) or (_OTHER_MARK[decimal] if hints.decimal else "")
    return replace(column, decimal=decimal, thousands=thousands), doubt, marks
