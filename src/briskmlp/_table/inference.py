"""Decide what each column of a frame is: numeric, categorical, datetime or ignored."""

import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import polars as pl

from .._errors import DataWarning, InputError
from .._messages import counted, quoted
from .columns import Column, find_column
from .conversion import typed_series, without_markers
from .levels import TEXT_MARKERS, TRUTH, as_text, canonical, na_is_a_code, sample_of
from .recognition import recognise
from .spelling import read_numbers

Selection = Iterable[str | int] | str | int | None

_ENOUGH_ROWS = 20  # with fewer, values that all differ are no sign of anything
_NEARLY_ALL = 0.97
_EXACT_COUNT_ROWS = 200_000
_THINGS = (
    "row|record|serial|customer|client|user|account|order|invoice|ticket|transaction|case|patient"
    "|employee|member|policy|loan|passenger|student|person|item|product|sample|phone|card|id"
)
_IDENTIFIER_NAME = re.compile(
    rf"(.* )?(id|uuid|guid|identifier)|id .*|({_THINGS}) ?(id|number|num|no|nr|key|code|index)"
    r"|index|idx|row|row ?names?|unnamed \d+|index level \d+|"
)
_TIME_NAME = re.compile(r"\b(time|date|day|week|month|quarter|year|hour|period|step|epoch)\b")


def infer_columns(
    frame: pl.DataFrame,
    *,
    categorical: Selection = (),
    numeric: Selection = (),
    ignore: Selection = (),
    partial: bool = False,
) -> tuple[Column, ...]:
    """Describe every column of `frame`, in order, each with the reason for its kind.

    `categorical`, `numeric` and `ignore` overrule the inference, by name or 0-based position.
    `partial` says that the frame is only part of the data, so a column that is constant in it is
    kept. A guess (an ambiguous date, stray words among numbers) is reported as a DataWarning.
    """
    asked = _overrides(frame.columns, categorical=categorical, numeric=numeric, ignore=ignore)
    columns = []
    for series in frame.iter_columns():
        match asked.get(series.name):
            case "ignore":
                column = Column(series.name, "ignored", "as asked")
            case "categorical":
                column = _categories(series.name, _levels(as_text(series)), "as asked")
            case "numeric":
                column = _forced_numeric(series)
            case _:
                column = _infer(series, partial)
        columns.append(column)
    return tuple(columns)


def _overrides(names: Sequence[str], **selections: Selection) -> dict[str, str]:
    asked: dict[str, str] = {}
    for option, selection in selections.items():
        if selection is None:
            continue
        for entry in selection if _is_collection(selection) else [selection]:  # type: ignore[union-attr]
            name = _selected(entry, names, option)
            if asked.setdefault(name, option) != option:
                raise InputError(
                    f"Column {quoted(name)} is listed under both {asked[name]} and {option}. "
                    "Choose one."
                )
    return asked


def _is_collection(selection: object) -> bool:
    return isinstance(selection, Iterable) and not isinstance(selection, str)


def _selected(entry: object, names: Sequence[str], option: str) -> str:
    if isinstance(entry, bool) or not isinstance(entry, Integral) or str(entry) in names:
        return find_column(str(entry), names, option=option)
    if not -len(names) <= int(entry) < len(names):
        raise InputError(
            f"{option}: there is no column {entry}. Positions run from 0 to {len(names) - 1}."
        )
    return names[int(entry)]


def _forced_numeric(series: pl.Series) -> Column:
    column = Column(series.name, "numeric", "as asked")
    if series.dtype == pl.String:
        column = read_numbers(series, column).column
    typed_series(series, column)  # raises on a value that is not a number
    return column


def _infer(series: pl.Series, partial: bool) -> Column:
    name, dtype = series.name, series.dtype
    if name.startswith("^") and name.endswith("$"):
        raise InputError(f"Rename the column {quoted(name)}: Polars takes its name for a pattern.")
    if dtype.is_nested():
        return Column(name, "ignored", "lists or records, not single values")
    if dtype.is_numeric():
        return _checked(Column(name, "numeric", "numbers"), series, partial)
    if dtype == pl.Duration:
        return _checked(Column(name, "numeric", "durations, in seconds"), series, partial)
    if dtype.is_temporal():
        clock = dtype == pl.Time
        column = Column(name, "datetime", "times of day" if clock else "dates", time_of_day=clock)
        return _checked(column, series, partial)
    if dtype == pl.Boolean:
        column = Column(name, "categorical", "true or false", boolean=True)
        return _checked(column, series, partial)
    text = as_text(series)
    declared = dtype in (pl.Categorical, pl.Enum)
    reading = None if declared else recognise(text)
    if reading is None:
        return _infer_words(text, declared, partial)
    if reading.doubt:
        warnings.warn(reading.doubt, DataWarning, stacklevel=3)
    return _checked(reading.column, reading.values, partial)


def _checked(column: Column, values: pl.Series, partial: bool) -> Column:
    """The column, or an ignored one if its values can teach nothing."""
    lowest, highest = _extremes(values.head(100))
    if lowest is None or not lowest < highest:
        lowest, highest = _extremes(values)
    if lowest is None or lowest != lowest:  # NaN is the least only where there is nothing else
        return Column(column.name, "ignored", "empty")
    # One value and some gaps still make a signal.
    if lowest == highest and not partial and not without_markers(values, ()).null_count():
        return Column(column.name, "ignored", "constant")
    if values.dtype.is_numeric() and _named_as_identifier(column.name) and _numbers_rows(values):
        return Column(column.name, "ignored", "identifier: so named, and different in each row")
    return column


def _extremes(values: pl.Series) -> tuple[Any, Any]:
    numbers = values if values.dtype.is_numeric() else values.to_physical()
    return numbers.min(), numbers.max()


def _named_as_identifier(name: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    words = " ".join(re.findall(r"[^\W_]+", spaced)).lower()
    if not words and name.strip() not in ("", "#"):
        return False
    return bool(_IDENTIFIER_NAME.fullmatch(words)) and not _TIME_NAME.search(words)


def _numbers_rows(values: pl.Series) -> bool:
    """Whole numbers that hardly repeat. Only a name can tell these from a measurement."""
    values = without_markers(values, ()).drop_nulls()
    whole = values.dtype.is_integer() or bool((values.cast(pl.Float64) % 1 == 0).all())
    return whole and len(values) >= 5 and _count_distinct(values) >= _NEARLY_ALL * len(values)


def _count_distinct(values: pl.Series) -> int:
    """Exact where that is cheap, and otherwise to about 1%."""
    if len(values) <= _EXACT_COUNT_ROWS:
        return values.n_unique()
    return int(values.approx_n_unique())  # type: ignore[arg-type]


def _infer_words(text: pl.Series, declared: bool, partial: bool) -> Column:
    name, present = text.name, text.drop_nulls() if text.null_count() else text
    # Where most rows are empty, having a value at all is a signal.
    enough = len(present) >= max(5 if _named_as_identifier(name) else _ENOUGH_ROWS, len(text) / 2)
    sample = sample_of(present)
    if enough and 2 * sample.n_unique() > len(sample):
        distinct = _count_distinct(present)
        words = sum(len(cell.split()) for cell in sample) / len(sample)
        if not declared and words >= 6 and 2 * distinct > len(present):
            return Column(name, "ignored", "free text")
        if distinct >= _NEARLY_ALL * len(present):
            return Column(name, "ignored", "identifier or free text: different in each row")
    levels = _levels(present)
    if not levels - {""}:
        return Column(name, "ignored", "empty")
    if len(levels) == 1 and len(present) == len(text) and not partial:
        return Column(name, "ignored", "constant")
    return _categories(name, levels, counted(len(levels - {""}), "level"))


def _levels(text: pl.Series) -> set[str]:
    distinct = text.to_list() if len(text) <= 2000 else text.unique().to_list()
    return {canonical(level) for level in set(distinct) if level is not None}


def _categories(name: str, levels: set[str], reason: str) -> Column:
    real_markers = levels & TEXT_MARKERS | ({"NA"} if na_is_a_code(name, levels) else set())
    column = Column(name, "categorical", reason, not_missing=tuple(sorted(real_markers)))
    others = levels - TEXT_MARKERS - {""}
    if others and others <= set(TRUTH):
        return replace(column, boolean=True)
    if all(map(str.isdigit, others)) and any(code[0] == "0" and code != "0" for code in others):
        widths = set(map(len, others))
        width = widths.pop() if len(widths) == 1 else 0
        return replace(column, reason=f"{reason}; zero-padded codes", code_width=width)
    return column
