"""Rows that are part of a file but not of its table: blank ones and repeated headers."""

from collections.abc import Sequence

import polars as pl

from .._messages import counted
from .matching import folded
from .options import ReadContext


def holds_only_features(names: Sequence[str], context: ReadContext) -> bool:
    """Whether a row of empty cells is a case to predict, with every feature missing.

    Where the file also has an identifier or a target, a real row would fill that in.
    """
    features = {folded(column.name) for column in context.columns if column.kind != "ignored"}
    return bool(features) and all(folded(name) in features for name in names)


def data_rows(
    frame: pl.DataFrame, header: Sequence[Sequence[str]], context: ReadContext
) -> pl.DataFrame:
    """Drop, and count, the rows that are blank or that repeat the header."""
    if not holds_only_features(frame.columns, context):
        whole, (frame, dropped) = frame, _without_rows(frame, [""] * frame.width)
        context.blank_rows += dropped
        if dropped and context.columns and not frame.equals(whole.head(frame.height)):
            text = (
                "Rows in which every cell is empty were skipped, so results do not line up with "
                "the file's rows. To match predictions to rows, --keep a column that names them."
            )
            context.note("rows", text, warning=True)
    for cells in header if frame.width > 1 else ():
        frame, dropped = _without_rows(frame, cells)
        context.repeated_headers += dropped
    return frame


def _without_rows(frame: pl.DataFrame, cells: Sequence[str]) -> tuple[pl.DataFrame, int]:
    pairs = list(zip(frame.get_columns(), cells, strict=True))
    if any(
        column.dtype != pl.String and (cell or not column.null_count()) for column, cell in pairs
    ):
        return frame, 0
    matching = pl.repeat(True, frame.height, eager=True)
    for column, cell in pairs:
        text = column.dtype == pl.String
        matching &= column.str.strip_chars().fill_null("") == cell if text else column.is_null()
        if not matching.any():
            return frame, 0
    return frame.filter(~matching), int(matching.sum())


def note_skipped_rows(context: ReadContext) -> None:
    """At the end of the data, say what was dropped."""
    if context.blank_rows:
        context.note("rows", f"Skipped {counted(context.blank_rows, 'blank row')}.")
    if context.repeated_headers:
        context.note(
            "rows", f"Skipped {counted(context.repeated_headers, 'repeat')} of the header."
        )
