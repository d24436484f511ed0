"""Tell the footnotes below a table from its last rows."""

import re
from collections.abc import Sequence

from .._messages import counted, listing
from .._table.columns import VALUE_MARKERS
from .._table.recognition import looks_like_value
from .first_rows import Row
from .layout import Layout
from .options import ReadContext
from .totals import TOTAL_LABEL

MAX_FOOTNOTE_ROWS = 100
_MARK = re.compile(
    r"[*†‡©#¹²³]|```|//|[-=_]{4}|(\(?[0-9a-z]\)|\[\w\]) +\w\w"
    r"|\(?[0-9]+ (rows?|records?)\b"
    r"|(sources?|(foot)?notes?|n\.?b\.?|quelle|hinweis|fuente|fonte|nota|bron)\s*:",
    re.IGNORECASE,
)


class Footnotes:
    """Judges a table's last rows by its first ones."""

    def __init__(self, first_rows: Sequence[Row], layout: Layout, context: ReadContext) -> None:
        self.context, self.width = context, len(layout.names)
        self.lengths = {self.width, layout.fields}
        self.markers = VALUE_MARKERS.union(marker.lower() for marker in context.options.na_values)
        body = [row for row in first_rows if len(row) in self.lengths and _filled(row)]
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
        cells = _filled(row)
        if not cells or not (self._is_word(cells[0]) or _MARK.match(" ".join(cells))):
            return False
        position = [cell.strip() for cell in row].index(cells[0])
        column = self._column(position)
        marked = bool(_MARK.match(" ".join(cells))) and not any(map(_MARK.match, column))
        if not self._is_bare(row):  # a remark may happen to have as many fields as a row
            among_values = (
                self._is_word(cell) and self._has_values(p) for p, cell in enumerate(row)
            )
            return marked and (
                (set_apart and not any(map(looks_like_value, cells[2:]))) or any(among_values)
            )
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

    def _is_word(self, cell: str) -> bool:
        return cell.strip().lower() not in self.markers and not looks_like_value(cell.strip())

    def _column(self, position: int) -> list[str]:
        return _filled([row[position] for row in self.body if position < len(row)])

    def _has_values(self, position: int) -> bool:
        column = self._column(position)
        return bool(column) and not any(map(self._is_word, column))


def _filled(row: Row) -> Row:
    return [text for cell in row if (text := cell.strip())]
