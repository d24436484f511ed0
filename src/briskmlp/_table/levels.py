"""Text as categories: the markers of a missing value, and one spelling for each level."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable

import polars as pl

from .columns import Column

#: Missing in any column, unless training saw them as levels.
TEXT_MARKERS = frozenset(
    {"?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "\\N"}
)
#: Missing among numbers and dates, in any case. Among words, "none" or "-" is an answer.
VALUE_MARKERS = frozenset(
    {marker.lower() for marker in TEXT_MARKERS}
    | {"", "-", "--", "---", "–", "—", ".", "..", "-nan", "n.a.", "n.a", "none", "nil", "missing"}
    | {"(null)", "(blank)", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#na"}
)
TRUTH = {"true": 1.0, "false": 0.0}

_PLAIN_NUMBER = re.compile(r"(-?(?:0|[1-9][0-9]*))\.([0-9]*?)0*")
_PLACE_NAME = re.compile(r"region|countr|continent|territor|market|geo|iso", re.IGNORECASE)
_SHOUTED_WORDS = {"YES", "NO", "TRUE", "FALSE", "MALE", "LOW", "HIGH", "GOOD", "BAD", "ON", "OFF"}
_FEW_ROWS = 200  # below this, a Python loop beats the fixed cost of a Polars query


def na_is_a_code(name: str, levels: Iterable[str]) -> bool:
    """Whether NA would be a level beside these others: North America, Namibia, sodium."""
    others = {level.strip() for level in levels} - TEXT_MARKERS - {""}
    codes = [
        level
        for level in others
        if 2 <= len(level) <= 5 and level.isalpha() and level.isupper()
        if level not in _SHOUTED_WORDS
    ]
    if _PLACE_NAME.search(name):
        return bool(codes) or not others
    return 2 * len(codes) > len(others)


def as_text(series: pl.Series) -> pl.Series:
    """Any series as strings, with NaN as null, so that equal values are spelled alike."""
    dtype = series.dtype
    if dtype == pl.String:
        return series
    if dtype.is_float():
        return map_text(series.cast(pl.String), _float_text)
    if dtype == pl.Datetime:
        text = series.cast(pl.Int64).cast(pl.Datetime(dtype.time_unit))  # type: ignore[attr-defined]
        return text.dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00")
    if dtype == pl.Duration:
        return as_text(series.dt.total_microseconds() / 1e6)
    if dtype in (pl.Binary, pl.Object) or dtype.is_nested():
        return pl.Series(series.name, [_object_text(v) for v in series.to_list()], pl.String)
    return series.cast(pl.String)


def as_levels(series: pl.Series, column: Column) -> pl.Series:
    """The series as strings in their canonical spelling, with null for missing."""
    missing = TEXT_MARKERS.difference(column.not_missing).union(map(canonical, column.missing))

    def spell(text: str) -> str | None:
        level = canonical(text)
        if not level or level in missing:
            return None
        if column.boolean:
            return {"1": "true", "0": "false"}.get(level, level)
        if column.decimal == "," and level.replace(",", "", 1).lstrip("-").isdigit():
            return canonical(level.replace(",", "."))
        return level.zfill(column.code_width) if level.isdigit() else level

    return map_text(as_text(series), spell)


def canonical(text: str) -> str:
    """One spelling for one value: "3" for " 3.0", "true" for "TRUE". "03" stays a code."""
    text = text.strip()
    if "." in text and (number := _PLAIN_NUMBER.fullmatch(text)):
        whole, fraction = number.groups()
        return f"{whole}.{fraction}" if fraction else whole.replace("-0", "0")
    if text.lower() in TRUTH:
        return text.lower()
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ")


def map_text(text: pl.Series, function: Callable[[str], str | None]) -> pl.Series:
    """Apply `function` to each string, calling it once for each distinct one in a long series."""
    if len(text) <= _FEW_ROWS:
        values = [value if value is None else function(value) for value in text.to_list()]
        return pl.Series(text.name, values, pl.String)
    distinct = text.drop_nulls().unique().to_list()
    changes = {old: new for old in distinct if (new := function(old)) != old}
    if not changes:
        return text
    return text.replace(
        pl.Series(list(changes)), pl.Series(list(changes.values()), dtype=pl.String)
    )


def blanked(text: pl.Series, markers: Collection[str] = ()) -> pl.Series:
    """Text that should hold numbers or dates: trimmed, and null where it is marked as missing."""
    cell = pl.first().str.strip_chars()
    marked = cell.str.to_lowercase().is_in(list(VALUE_MARKERS))
    if markers:
        marked |= cell.is_in(list(markers))
    return text.to_frame("cell").select(pl.when(~marked).then(cell)).to_series().alias(text.name)


def sample_of(series: pl.Series, size: int = 1000) -> pl.Series:
    """About `size` values that are not null, evenly spread, as a sorted column needs."""
    present = series.drop_nulls() if series.null_count() else series
    return present if len(present) < 2 * size else present.gather_every(len(present) // size)


def _float_text(text: str) -> str | None:
    if text == "NaN":
        return None
    return str(int(float(text))) if "e+" in text else canonical(text)


def _object_text(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return None if value is None else str(value)
