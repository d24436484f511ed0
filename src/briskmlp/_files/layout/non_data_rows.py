"""Rows of a file that are no data: footnotes, blank rows, repeated headers, totals and averages.

A row goes as a total only on evidence that a real row would not give: a label that its cells bear
out, or sums that are too close to be chance. The file is read once, so the earlier rows of a long
one count only in its running sums.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..._arrays import Array
from ..._messages import counted, listing, quoted
from ..._table.inference import looks_like_value
from ..._table.kinds.numbers import ANY_NUMBER, find_marks
from ..matching import folded
from ..options import ReadContext
from ..series import stacked
from .first_rows import Row
from .header import Header

MAX_FOOTNOTE_ROWS = 100
_MARK = re.compile(
    r"[*†‡©#¹²³]|```|//|[-=_]{4}|(\(?[0-9a-z]\)|\[\w\]) +\w\w"
    r"|\(?[0-9]+ (rows?|records?)\b"
    r"|(sources?|(foot)?notes?|n\.?b\.?|quelle|hinweis|fuente|fonte|nota|bron)\s*:",
    re.IGNORECASE,
)
_TOTAL = (
    "(?:sub-?|gesamt|zwischen)?(?:totals?|sum|summe)|tota(?:le|al|lt|ux)|(?:ins)?gesamt"
    "|sum+a|somme|razem|ogółem|celkem|yhteensä|toplam|итого|всего|合計|合计|总计|総計|総数|합계"
)
_STATISTIC = (
    "average|avg|mean|median|min(?:imum)?|max(?:imum)?|count|std|overall|all"
    "|mittelwert|zusammen|moyenne|ensemble"
)
#: A cell that says "total" and little else.
TOTAL_LABEL = re.compile(
    rf"\W*(?:(?:grand|gran|overall|all) )?(?:{_TOTAL})(?: g[eé]n[eé]ral| geral)?\W*", re.IGNORECASE
)
_SUMMARY_LABEL = re.compile(rf"{TOTAL_LABEL.pattern}|\W*(?:{_STATISTIC})\W*", re.IGNORECASE)
_MENTION = re.compile(rf"(?i)\b(?:{_TOTAL}|{_STATISTIC})\b")
_MOST_COLUMNS, _SCANNED_COLUMNS, _LABEL_COLUMNS = 16, 300, 8
_LAST_ROWS = 100  # held back at least
_MOST_CHANCE = 1e-4  # that a real row would match the sums as closely


class Footnotes:
    """Tells the footnotes below a table from its last rows, by its first ones."""

    def __init__(self, header: Header, context: ReadContext) -> None:
        self.context, self.width = context, len(header.names)
        self.lengths, self._is_word = {self.width, header.fields}, header.first_rows.is_word
        body = header.first_rows.rows[header.start :]
        body = [row for row in body if len(row) in self.lengths and any(row)]
        self.body = body[: (len(body) + 1) // 2]  # a short table's footnotes are among them
        self.fewest_cells = min((len(_filled(row)) for row in self.body), default=0)

    def may_include(self, row: Row) -> bool:
        """Whether a row is blank, marked or unlike a full row. Footnotes are a run of such."""
        cells = _filled(row)
        return not cells or self._is_bare(row) or bool(_MARK.match(" ".join(cells)))

    def skip(self, last_rows: Sequence[Row]) -> int:
        """Note the footnotes that end `last_rows`, and return the number of rows above them."""
        top = len(last_rows)
        while top and self.may_include(last_rows[top - 1]):
            top -= 1
        for index in range(top, len(last_rows)) if self.body else ():
            set_apart = index > 0 and not _filled(last_rows[index - 1])
            if self._starts_them(last_rows[index], set_apart):
                texts = [" ".join(cells) for cells in map(_filled, last_rows[index:]) if cells]
                text = (
                    f"Skipped {counted(len(texts), 'row')} below the table: {listing(texts, 2)}. "
                    "To say where the table ends, pass --skip-footer."
                )
                self.context.note("rows", text, warning=True)
                return index
        return len(last_rows)

    def _is_bare(self, row: Row) -> bool:
        filled = len(_filled(row))
        few = filled == 1 < self.width or filled == 2 < self.fewest_cells
        return few or len(row) not in self.lengths

    def _starts_them(self, row: Row, set_apart: bool) -> bool:
        """Whether the row opens with words that do not belong in their column."""
        row, cells = [cell.strip() for cell in row], _filled(row)
        if not cells or not (self._is_word(cells[0]) or _MARK.match(" ".join(cells))):
            return False
        position = row.index(cells[0])
        column = self._column(position)
        marked = bool(_MARK.match(" ".join(cells))) and not any(map(_MARK.match, column))
        if not self._is_bare(row):  # a remark may happen to have as many fields as a row
            misfits = any(self._is_word(c) and self._has_values(at) for at, c in enumerate(row))
            return marked and (misfits or (set_apart and not any(map(looks_like_value, cells[2:]))))
        if len(row) not in self.lengths and TOTAL_LABEL.fullmatch(cells[0]):
            return True
        if marked or (set_apart and cells[0] not in column):
            return True
        if len(cells) > 1 and len(row) in self.lengths:
            return False
        if len(row) > self.width and all(map(self._is_word, cells)):  # a sentence, cut into words
            return any(map(self._has_values, range(self.width)))
        most_words = max((len(cell.split()) for cell in column), default=1)
        return self._has_values(position) or len(cells[0].split()) > most_words + 1

    def _column(self, position: int) -> list[str]:
        return _filled([row[position] for row in self.body if position < len(row)])

    def _has_values(self, position: int) -> bool:
        column = self._column(position)
        return bool(column) and not any(map(self._is_word, column))


def _filled(row: Row) -> Row:
    return [text for cell in row if (text := cell.strip())]


def holds_only_features(names: Sequence[str], context: ReadContext) -> bool:
    """Whether a row of empty cells is a case to predict, with every feature missing.

    Where the file also has an identifier or a target, a real row would fill that in.
    """
    features = {folded(column.name) for column in context.columns if column.kind != "ignored"}
    return bool(features) and all(folded(name) in features for name in names)


def data_rows(frame: pl.DataFrame, header: Sequence[Row], context: ReadContext) -> pl.DataFrame:
    """Drop, and count, the rows that are blank or that repeat the header."""
    if not holds_only_features(frame.columns, context):
        whole, (frame, dropped) = frame, _without_rows(frame, [""] * frame.width)
        context.skipped["blank row"] += dropped
        if dropped and context.columns and not frame.equals(whole.head(frame.height)):
            text = (
                "Rows in which every cell is empty were skipped, so results do not line up with "
                "the file's rows. To match predictions to rows, --keep a column that names them."
            )
            context.note("rows", text, warning=True)
    for cells in header if frame.width > 1 else ():
        frame, dropped = _without_rows(frame, cells)
        context.skipped["repeated header"] += dropped
    return frame


def _without_rows(frame: pl.DataFrame, cells: Sequence[str]) -> tuple[pl.DataFrame, int]:
    matching = pl.repeat(True, frame.height, eager=True)
    for column, cell in zip(frame, cells, strict=True):
        if column.dtype == pl.String:
            matching &= column.str.strip_chars().fill_null("") == cell
        else:
            matching &= column.is_null() & (not cell)
        if not matching.any():
            return frame, 0
    return frame.filter(~matching), int(matching.sum())


def without_totals(
    frames: Iterator[tuple[pl.DataFrame, float]], context: ReadContext, source: str
) -> Iterator[tuple[pl.DataFrame, float]]:
    """One file's frames, each with the share of it read, less the rows that sum up the others."""
    held: list[tuple[pl.DataFrame, float]] = []
    earlier: _Sums | None = None
    for pair in frames:
        held.append(pair)
        while sum(frame.height for frame, _ in held[1:]) >= _LAST_ROWS:
            if held[0][0].height:
                earlier = earlier or _Sums.for_columns(held[0][0], context)
                earlier.add(held[0][0])
            yield held.pop(0)
    found: list[int] = []
    if any(frame.height for frame, _ in held):
        last = stacked([frame for frame, _ in held], source)
        table = _LastRows(last, earlier or _Sums.for_columns(last, context))
        found = table.summary_rows()
        table.note(found, context, source)
    start = 0
    for frame, share in held:
        is_total = np.isin(np.arange(start, start := start + frame.height), found)
        yield frame.filter(~is_total) if is_total.any() else frame, share


@dataclass
class _Sums:
    """The running sums of some of a file's columns of numbers."""

    names: list[str]
    decimal: str
    sums: Array  # (columns,), as are the next two
    largest: Array  # in size
    counts: Array  # of values other than 0
    rows: int = 0

    @classmethod
    def for_columns(cls, frame: pl.DataFrame, context: ReadContext) -> "_Sums":
        first = frame.head(50).get_columns()[:_SCANNED_COLUMNS]
        texts = [column.drop_nulls().head(20) for column in first if column.dtype == pl.String]
        texts = [
            t for t in texts if 2 * sum(ANY_NUMBER.parse(c.strip()) is not None for c in t) > len(t)
        ]
        names = [c.name for c in first if c.dtype.is_numeric()] + [text.name for text in texts]
        names = names[:: -(-len(names) // _MOST_COLUMNS) or 1]
        proofs = find_marks(c.strip() for text in texts if text.name in names for c in text).proofs
        is_comma = proofs[","] > proofs["."] or (context.continental and not proofs["."])
        decimal = context.options.decimal or ("," if is_comma else ".")
        return cls(names, decimal, *np.zeros((3, len(names))))

    def values(self, frame: pl.DataFrame) -> Array:
        """(columns, rows), with NaN for what is no finite number."""
        values = np.full((len(self.names), frame.height), np.nan)
        for at, name in enumerate(self.names):
            if name in frame and (frame[name].dtype.is_numeric() or frame[name].dtype == pl.String):
                values[at] = _numbers(frame[name], self.decimal).to_numpy()
        values[np.abs(values) > 1e150] = np.nan
        return values

    def add(self, frame: pl.DataFrame) -> None:
        values = self.values(frame)
        values[np.isnan(values)] = 0
        self.sums += values.sum(axis=1)
        self.largest = np.maximum(self.largest, np.abs(values).max(axis=1))
        self.counts += np.count_nonzero(values, axis=1)
        self.rows += frame.height


def _numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Floats from numbers or from text such as "$(1,200.50)", quickly rather than strictly."""
    plain = cells.cast(pl.Float64, strict=False)
    if cells.dtype != pl.String or (decimal == "." and plain.null_count() == cells.null_count()):
        return plain
    grouping = "," if decimal == "." else "."
    bare = cells.str.replace_all(rf"[\s\p{{Sc}}%'’*){grouping}]|USD|EUR|GBP|CHF", "")
    return bare.str.replace_many(["(", "−", ","], ["-", "-", "."]).cast(pl.Float64, strict=False)


class _LastRows:
    """Finds the totals among a file's last rows, which in a short file are all of them."""

    def __init__(self, frame: pl.DataFrame, earlier: _Sums) -> None:
        self.frame, self.earlier, self.values = frame, earlier, earlier.values(frame)
        self.amounts = np.nan_to_num(self.values)  # (columns, rows)
        self.units = np.array([_last_digit(amounts[-200:]) for amounts in self.amounts])
        #: For each row that speaks of a total or an average, the column and the cell that do.
        self.labels: dict[int, tuple[pl.Series, str]] = {}
        texts = [column for column in frame if column.dtype in (pl.String, pl.Categorical)]
        start = max(frame.height - _LAST_ROWS, 0) if earlier.rows else 0
        for column in (text.cast(pl.String) for text in reversed(texts[:_LABEL_COLUMNS])):
            cells = column[start:]
            words = cells.filter(cells.str.len_bytes() <= 80).unique()
            if len(words) > _LAST_ROWS:  # compiling the pattern in Polars takes a millisecond
                words = words.filter(words.str.contains(_MENTION.pattern))
            rows = cells.is_in(list(filter(_MENTION.search, words))).arg_true() + start
            if len(rows) <= max(len(cells) // 3, 5):  # else they are the column's levels
                self.labels |= {row: (column, column[row].strip()) for row in rows.tail(2000)}

    def summary_rows(self) -> list[int]:
        is_data = np.ones(self.frame.height, bool)
        is_data[self._subtotals()] = False
        end = self.frame.height
        while end > 2 and end - 1 in self.labels and self._is_unique_label(end - 1):
            end -= 1
        footer = np.arange(end, self.frame.height)
        above = is_data.copy()
        above[footer] = False
        if above.any() and any(self._bears_out_label(row, above) for row in footer.tolist()):
            is_data = above
        for row in self._suspects(is_data):
            is_data[row] = False
            is_data[row] = not self._is_sum(row, is_data)
        return np.flatnonzero(~is_data).tolist()

    def note(self, found: list[int], context: ReadContext, source: str) -> None:
        before, last = self.earlier.rows + 1, self.frame.height - 1
        if found:
            first = f"{'first ' * (len(found) > 1)}data row {before + found[0]:,} of {source}"
            text = (
                f"Left out {counted(len(found), 'row')} of totals ({first}). "
                "To keep every row, pass --skip-footer 0."
            )
            context.note("rows", text, warning=True)
        if last not in found and last in self.labels and self._is_unique_label(last):
            text = (
                f"The last row of {source} is labelled {quoted(self.labels[last][1])}, but looks "
                "like the others, and was read as data. If it is not, pass --skip-footer 1."
            )
            context.note("rows", text, warning=bool(TOTAL_LABEL.fullmatch(self.labels[last][1])))

    def _is_unique_label(self, row: int) -> bool:
        column, label = self.labels[row]
        return bool(_SUMMARY_LABEL.fullmatch(label)) and (column == column[row]).sum() == 1

    def _bears_out_label(self, row: int, is_data: Array) -> bool:
        """Whether a last row that is called a total or an average is unlike a real one."""
        (column, label), others = self.labels[row], self.frame.filter(is_data)
        is_total = bool(TOTAL_LABEL.fullmatch(label))
        if column.name in self.earlier.names or (is_total and not label.isalpha()):
            return True  # it stands among numbers, or says "Grand total" or "Total:"
        cells = column.filter(is_data).drop_nulls()
        if len(cells) > 1 and cells.str.contains(r"^\W*[0-9]").all():  # among dates
            return True
        has_gap = any(self.frame[c.name][int(row)] is None and not c.null_count() for c in others)
        if is_total and (has_gap or 4 * cells.n_unique() <= len(cells)):
            return True
        filled = ~np.isnan(self.values[:, row]) & self.amounts[:, is_data].any(axis=1)
        values, own = self.values[filled][:, is_data], self.values[filled, row]
        if self._chance(row, is_data)[1] or not len(own):
            return bool(len(own))
        off_centre, spread = np.abs(own - np.nanmean(values, axis=1)), np.nanstd(values, axis=1)
        if is_total and (np.abs(own) > 3 * np.nanmax(np.abs(values), axis=1)).any():
            return True
        is_central = off_centre < spread * (0.3 if is_total else 0.03)
        return bool(is_central.all() and len(own) > 1)

    def _suspects(self, is_data: Array) -> list[int]:
        """The last row and the first, and those that hold a column's largest value."""
        rows = np.flatnonzero(is_data)
        if len(rows) < 3 or not len(self.values):
            return []
        largest = rows[np.abs(self.amounts[:, rows]).argmax(axis=1)]
        return list(dict.fromkeys([int(rows[-1]), int(rows[0]), *largest.tolist()]))

    def _is_sum(self, row: int, is_data: Array) -> bool:
        chance, matched = self._chance(row, is_data)
        if row in self.labels:
            return chance < 100 * _MOST_CHANCE
        is_inside = is_data[row:].any() and (is_data[:row].any() or self.earlier.rows)
        chance *= self.earlier.rows + len(is_data) if is_inside else 1
        filled = np.count_nonzero(self.amounts[:, row])
        return chance < _MOST_CHANCE and (matched > 1 or 2 * matched >= int(filled))

    def _chance(self, row: int, others: Array | slice) -> tuple[float, int]:
        """How likely a real row is to match the others' sums as well, and in how many columns.

        `others` marks all the rows of data, or is a slice of the rows of one group.
        """
        own, amounts, earlier = self.amounts[:, row], self.amounts[:, others], self.earlier
        share = not isinstance(others, slice)
        counts = np.count_nonzero(amounts, axis=1) + share * earlier.counts
        largest = np.maximum(np.abs(amounts).max(axis=1, initial=0), share * earlier.largest)
        error, size = np.abs(amounts.sum(axis=1) + share * earlier.sums - own), np.abs(own)
        rounding = np.minimum(self.units * np.sqrt(counts), 2e-3 * size) + 1e-7 * size
        matches = (error <= rounding) & (counts > 1) & (size > 0)
        if row not in self.labels:  # 1, 2, 4, 8, ... ends in about the sum of the rest
            matches &= (counts > 2) & (np.abs(size - 2 * largest) > rounding)
        size = size[matches]
        chances = (2 * error + self.units)[matches] / size * np.minimum(largest[matches] / size, 1)
        return float(np.prod(np.unique(chances))), int(matches.sum())

    def _subtotals(self) -> list[int]:
        """The labelled rows that are the sum of the rows since the one before them."""
        rows = sorted(self.labels) if not self.earlier.rows else []
        found = []
        for before, row in zip([-1, *rows], rows, strict=False):
            chance, matched = self._chance(row, slice(before + 1, row))
            filled = np.count_nonzero(self.amounts[:, row])
            if chance < 100 * _MOST_CHANCE and 2 * matched >= filled:
                found.append(row)
        return found if 2 * len(found) >= len(rows) else []


def _last_digit(amounts: Array) -> float:
    """The value of the last digit that the amounts are rounded to: 0.01 for cents."""
    for digits in range(9):
        if np.allclose(amounts.round(digits), amounts, rtol=1e-7, atol=0):
            return 10.0**-digits
    return 1e-9
