"""What a file as a whole shows of how its numbers and dates are written."""

import polars as pl

from .._table.columns import Hints
from .._table.kinds.dates import find_order
from .._table.kinds.numbers import find_marks
from .._table.kinds.reading import shown_convention
from .._table.recognition import looks_like_value
from .options import ReadContext

_COLUMNS, _ROWS = 500, 100  # that are looked at


def file_hints(frame: pl.DataFrame, context: ReadContext) -> Hints:
    """The user's word, and what the columns of numbers and dates prove when taken together."""
    pooled: list[str] = []
    for cells in frame.get_columns()[:_COLUMNS]:
        if cells.dtype == pl.String:
            present = cells.drop_nulls()
            sample = [cell.strip() for cell in present.gather_every(len(present) // _ROWS or 1)]
            values = list(filter(looks_like_value, sample))
            pooled += values if 2 * len(values) > len(sample) else []
        elif cells.dtype.is_float() and context.marks_missing_in_text:
            pooled.append("0.5")  # read as plain numbers, so written with a point
    options, in_a_file = context.options, Hints(is_file=True)
    return Hints(
        decimal=options.decimal or "",
        day_first=context.declared_day_first if options.day_first is None else options.day_first,
        missing=options.na_values,
        is_file=True,
        file_decimal=shown_convention(find_marks(pooled).proofs, False, in_a_file) or "",
        file_day_first=shown_convention(find_order(pooled).proofs, False, in_a_file),
        continental=context.continental,
        marks_missing_in_text=context.marks_missing_in_text,
    )
