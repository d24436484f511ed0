"""Rows that are part of a file but not of its table: footnotes, blanks and repeated headers."""

import re
from collections.abc import Sequence

import polars as pl

from ..._messages import counted, listing
from ..._table.inference import looks_like_value
from ..matching import folded
from ..options import ReadContext
from .first_rows import Row
from .header import Header
from .totals import TOTAL_LABEL

MAX_FOOTNOTE_ROWS = 100
_MARK = re.compile(
    r"[*†‡©#¹²³]|```|//|[-=_]{4}|(\(?[0-9a-z]\)|\[\w\]) +\w\w"
    r"|\(?[0-9]+ (rows?|records?)\b"
    r"|(sources?|(foot)?notes?|n\.?b\.?|quelle|hinweis|fuente|fonte|nota|bron)\s*:",
    re.IGNORECASE,
)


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
