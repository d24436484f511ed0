"""Give the cells of a file their types, in the same way from one batch to the next."""

from dataclasses import replace

import polars as pl

from .._errors import InputError
from .._messages import quoted
from .._table.columns import Column
from .._table.conversion import contradicts, typed_series, unreadable_error, without_markers
from .._table.dates import find_order
from .._table.levels import TEXT_MARKERS, as_text, na_is_a_code, sample_of
from .._table.numerals import find_marks
from .._table.recognition import looks_like_value, recognise
from .._table.spelling import Hints, Reading, read_dates, read_numbers
from .options import Job

_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)


class Typist:
    """Types frames of cells. What it decides on the first frame holds for the later ones."""

    def __init__(self, job: Job, source: str, *, whole: bool, rows_done: int = 0) -> None:
        self.job, self.source = job, source
        self.whole = whole  # the first frame is all there is
        self.trained = {column.name: column for column in job.columns}
        #: How each column is spelled in this file.
        self.spellings: dict[str, Column] = {}
        self._dtypes: dict[str, pl.DataType] = {}
        self._guessed: set[str] = set()  # columns that have had values which read two ways
        self._hints = Hints()
        self._rows_done = rows_done

    def typed(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The next rows of the file, with their types."""
        if not self._dtypes:
            self._hints = _file_hints(frame, self.job)
        typed = pl.DataFrame([self._typed(cells) for cells in frame])
        self._dtypes = self._dtypes or dict(typed.schema)
        self._rows_done += frame.height
        return typed

    def _typed(self, cells: pl.Series) -> pl.Series:
        name = cells.name
        if name in self.trained and self.trained[name].kind != "ignored":
            return self._as_trained(cells)
        if name not in self.spellings:
            values = self._inferred(cells)
        elif (column := self.spellings[name]).kind in ("numeric", "datetime"):
            values = self._as_values(cells, column)
        else:
            values = self._as_words(cells, column)
        column = self.spellings[name]
        if column.time_of_day and values.dtype == pl.Datetime:
            values = values.dt.time()
        if self.whole:
            return values
        # Whole numbers may be followed by fractions.
        widened = pl.Float64 if column.kind == "numeric" and values.dtype != pl.Float32 else None
        return self._cast(values, self._dtypes.get(name) or widened or values.dtype)

    def _cast(self, values: pl.Series, dtype: pl.DataType | type[pl.DataType]) -> pl.Series:
        try:
            return as_text(values) if dtype == pl.String else values.cast(dtype)
        except pl.exceptions.PolarsError:
            raise InputError(
                f"Column {quoted(values.name)} of {self.source} changes its type from {dtype} to "
                f"{values.dtype} after row {self._rows_done:,}. Give it one type throughout."
            ) from None

    def _inferred(self, cells: pl.Series) -> pl.Series:
        """Type a column on first sight, and record its spelling."""
        name, markers = cells.name, self.job.options.na_values
        # A column that the model does not use must not be able to stop a long prediction.
        as_written = name in self.trained or (bool(self.trained) and not self.whole)
        if cells.null_count() == len(cells) and not self.whole:
            cells = as_text(cells)
        if cells.dtype.is_numeric() and not as_written:
            self.spellings[name] = Column(name, "numeric", missing=markers, decimal=".")
            return without_markers(cells, markers)
        reading = None
        if cells.dtype == pl.String and not as_written:
            reading = recognise(cells, self._hints)
        if reading is None:
            if as_written and not self.whole and not cells.dtype.is_nested():
                cells = as_text(cells)
            levels = sample_of(cells).unique() if cells.dtype == pl.String else ()
            real = ("NA",) if na_is_a_code(name, levels) else ()
            self.spellings[name] = Column(name, "categorical", missing=markers, not_missing=real)
            return self._as_words(cells, self.spellings[name])
        self._record(reading)
        if reading.column.kind == "datetime":
            return reading.values
        return without_markers(_whole_if_written_so(cells, reading.values), markers)

    def _as_trained(self, cells: pl.Series) -> pl.Series:
        column = self.spellings.get(cells.name)
        if column is None:
            trained = self.trained[cells.name]
            missing = (*trained.missing, *self.job.options.na_values)
            column = self.spellings[cells.name] = replace(trained, missing=missing)
        if column.kind != "categorical":
            values = typed_series(self._as_values(cells, column), column)
            return values.cast(pl.Float64) if column.kind == "numeric" else values
        if cells.dtype == pl.String and (column.decimal or column.day_first is not None):
            # Numbers or dates that were made categorical: their levels are their values.
            reading = (read_numbers if column.decimal else read_dates)(cells, column, self._hints)
            cells = as_text(reading.values).zip_with(reading.values.is_not_null(), cells)
        return typed_series(cells, column)

    def _as_values(self, cells: pl.Series, column: Column) -> pl.Series:
        numeric = column.kind == "numeric"
        if cells.dtype.is_numeric() and numeric:
            return without_markers(cells, column.missing)
        if cells.dtype not in _TEXT_TYPES:
            return typed_series(cells, column)
        text, hints, name = as_text(cells), self._hints, cells.name
        if name in self._guessed:
            hints = replace(hints, file_decimal=column.decimal, file_day_first=column.day_first)
        reading = (read_numbers if numeric else read_dates)(text, column, hints)
        if len(reading.unreadable):
            raise unreadable_error(text, reading, self.source, self._rows_done + 1)
        if name in self._guessed and contradicts(reading.column, column):
            flags = "--decimal" if numeric else "--day-first or --month-first"
            raise InputError(
                f"Column {quoted(name)} of {self.source} has ambiguous values, and those after row "
                f"{self._rows_done:,} show that earlier ones were misread. Run again with {flags}."
            )
        if reading.ambiguous and contradicts(reading.column, column) and not reading.doubt:
            change = (
                f"Column {quoted(name)} has another decimal mark or date order than in training."
            )
            self.job.note("values", change)
        self._record(reading)
        return without_markers(reading.values, column.missing) if numeric else reading.values

    def _as_words(self, cells: pl.Series, column: Column) -> pl.Series:
        """Text trimmed, and null where it is marked as missing. Other types pass as they are."""
        markers = set(column.missing)
        if self.job.marks_missing_in_text:
            markers |= TEXT_MARKERS.difference(column.not_missing) | {""}
        if cells.dtype not in _TEXT_TYPES or not markers:
            return cells
        cell = pl.first().cast(pl.String).str.strip_chars()
        words: pl.Expr = pl.when(~cell.is_in(list(markers))).then(cell)
        if cells.dtype != pl.String:
            words = words.cast(pl.Categorical)
        return cells.to_frame("cell").select(words).to_series().alias(cells.name)

    def _record(self, reading: Reading) -> None:
        column = reading.column
        self.spellings[column.name] = column
        if reading.doubt and column.name not in self._guessed:
            self.job.note("values", reading.doubt, warning=True)
        if reading.ambiguous:
            self._guessed.add(column.name)
        if column.decimal == ",":
            self.job.note("values", "Decimal mark: comma.")
        if column.kind == "datetime" and column.day_first is not None and not reading.doubt:
            first = "day" if column.day_first else "month"
            self.job.note("values", f"Dates in {quoted(column.name)} have the {first} first.")


def _whole_if_written_so(text: pl.Series, values: pl.Series) -> pl.Series:
    """Int64 where every number is written as one, which keeps long identifiers exact."""
    if any("." in cell for cell in sample_of(text, 20)):
        return values
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() > values.null_count():
        whole = text.str.strip_chars().cast(pl.Int64, strict=False)
    return whole if whole.is_null().equals(values.is_null()) else values


def _file_hints(frame: pl.DataFrame, job: Job) -> Hints:
    """What the user said, and what the columns of numbers and dates show when taken together."""
    pooled: list[str] = []
    for cells in frame.get_columns()[:500]:
        if cells.dtype == pl.String:
            sample = [cell.strip()[:100] for cell in sample_of(cells, 100).to_list()]
            values = [cell for cell in sample if looks_like_value(cell)]
            pooled += values if 2 * len(values) > len(sample) else []
        elif cells.dtype.is_float() and job.marks_missing_in_text:
            pooled.append("0.5")  # read as plain numbers, so written with a point
    text, options = pl.Series(pooled, dtype=pl.String), job.options
    return Hints(
        decimal=options.decimal or "",
        day_first=job.declared_day_first if options.day_first is None else options.day_first,
        missing=options.na_values,
        file_decimal=find_marks(text).decimal,
        file_day_first=find_order(text).day_first,
        continental=job.continental,
    )
