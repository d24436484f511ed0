"""Read a source's cells whole, or in batches."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import polars as pl

from .._errors import InputError
from .._messages import counted, listing
from .._table.arrays import require_polars
from .._table.cells import Hints, RawTable
from .._table.columns import Column
from .._table.containers import polars_table
from .._table.inference import looks_like_value
from .._table.kinds.dates import find_order
from .._table.kinds.numbers import find_marks
from .._table.kinds.scalars import shown_convention
from .formats import arff, arrow, delimited, excel, json
from .layout.non_data_rows import without_totals
from .matching import match_names
from .options import Note, ReadContext, ReadOptions
from .series import stacked
from .sources import STDIN, format_of, list_files, open_file

Source = str | os.PathLike[str]

BATCH_BYTES = 16_000_000
_HINT_COLUMNS, _HINT_ROWS = 500, 100  # that show how numbers and dates are written
READERS = {  # by the name that `format_of` gives
    "arff": arff.read_arff,
    "arrow": arrow.read_arrow,
    "delimited": delimited.read_delimited,
    "excel": excel.read_excel,
    "json": json.read_json,
    "jsonl": json.read_json_lines,
}


@dataclass(frozen=True)
class FileCells:
    """The cells of a source, or one batch of them: text, or the format's own types."""

    frame: pl.DataFrame  # as the file has it
    raw: RawTable  # the same, under a model's names for its columns if one was given
    #: The decisions that were made. A batch has only those that are new.
    notes: tuple[Note, ...]
    #: The share of the source's bytes that has been read, from 0 to 1; None for a pipe.
    progress: float | None = 1.0
    #: A column may have another type in the next batch, as in JSON Lines.
    types_vary: bool = False


def read_cells(
    source: Source,
    options: ReadOptions | None = None,
    columns: Sequence[Column] = (),
    keep: Sequence[str] = (),
) -> FileCells:
    """Read a file, a folder, a glob or standard input ("-") into memory.

    `columns` are a trained model's, by which the header is found. The text of the columns in
    `keep` (names or 1-based positions) is not parsed on the way, however plain its numbers.
    """
    context = ReadContext(options or ReadOptions(), tuple(columns), tuple(keep), BATCH_BYTES)
    frame = stacked([frame for _, frame, _ in read_frames(source, context)], name_of(source))
    return cells_of(frame, context, name_of(source))


def cells_of(frame: pl.DataFrame, context: ReadContext, name: str) -> FileCells:
    """The cells and notes of a whole source, from all its rows or a sample of them."""
    for kind, count in (+context.skipped).items():
        context.note("rows", f"Skipped {counted(count, kind)}.")
    if frame.is_empty():
        raise InputError(f"{name} has no rows of data. If its one row is data, pass --no-header.")
    unnamed = context.unnamed.intersection(frame.columns)
    if empty := {name for name in unnamed if frame[name].null_count() == frame.height}:
        frame = pl.DataFrame([column for column in frame if column.name not in empty])
        context.note("columns", f"Skipped {counted(len(empty), 'empty column')} with no name.")
    raw = replace(numbered_table(frame, context, name, 0), hints=_file_hints(frame, context))
    return FileCells(frame, raw, tuple(context.notes))


def read_batches(
    source: Source,
    options: ReadOptions | None = None,
    columns: Sequence[Column] = (),
    keep: Sequence[str] = (),
    batch_bytes: int = BATCH_BYTES,
) -> Iterator[FileCells]:
    """Read a source in order, in batches of about `batch_bytes` of input.

    Memory does not grow with the length of the source. Every batch has the same columns and at
    least one row, except that a source with a header and no rows gives one empty batch.
    """
    context = ReadContext(options or ReadOptions(), tuple(columns), tuple(keep), batch_bytes)
    names: list[str] = []
    hints, notes_given, rows = None, 0, 0
    for frame, progress in _with_rows(read_frames(source, context)):
        names = names or frame.columns
        frame = aligned(frame, names, context)
        hints = hints or _file_hints(frame, context)
        raw = replace(numbered_table(frame, context, name_of(source), rows), hints=hints)
        rows += frame.height
        notes, notes_given = tuple(context.notes[notes_given:]), len(context.notes)
        yield FileCells(frame, raw, notes, progress, context.columns_vary)


def numbered_table(
    frame: pl.DataFrame, context: ReadContext, source: str, rows_before: int
) -> RawTable:
    renames = match_names(frame.columns, context)
    return replace(
        polars_table(frame),
        names=[renames.get(name, name) for name in frame.columns],
        source=source,
        row_numbers=np.arange(frame.height) + rows_before + 1,
    )


def name_of(source: Source) -> str:
    return "standard input" if source == STDIN else os.fspath(source)


def read_frames(
    source: Source, context: ReadContext, paths: list[str] | None = None
) -> Iterator[tuple[str, pl.DataFrame, float | None]]:
    """Yield (path, frame, share of all bytes read) for a source's files, or for `paths` of them."""
    require_polars("Reading a file")
    paths = paths or list_files(source)
    sizes = [0 if path == STDIN else Path(path).stat().st_size for path in paths]
    total, done, first_names = sum(sizes), 0, None
    if len(paths) > 1:
        first, last = Path(paths[0]).name, Path(paths[-1]).name
        context.note("format", f"Read {len(paths):,} files, from {first} to {last}.")
    for path, size in zip(paths, sizes, strict=True):
        partition = _partition_values(path, source)
        for frame, share in _file_frames(path, context):
            frame = frame.with_columns(
                pl.repeat(value, frame.height, dtype=pl.String).alias(key)
                for key, value in partition.items()
                if key not in frame
            )
            first_names = first_names or frame.columns
            if not context.columns_vary:
                require_same_columns(path, frame.columns, paths[0], first_names)
            yield path, frame, (done + size * share) / total if total else None
        done += size


def _file_frames(path: str, context: ReadContext) -> Iterator[tuple[pl.DataFrame, float]]:
    with open_file(path) as file:
        kind, options = format_of(file), context.options
        if kind not in ("delimited", "excel") and (options.skip_rows or options.skip_footer):
            raise InputError(
                f"--skip-rows and --skip-footer are for delimited text and workbooks, and "
                f"{file.name} is neither."
            )
        frames = ((frame, file.progress()) for frame in READERS[kind](file, context))
        is_told = options.skip_footer is not None
        yield from frames if is_told else without_totals(frames, context, Path(file.name).name)


def require_same_columns(path: str, names: list[str], first: str, first_names: list[str]) -> None:
    if odd := set(names).symmetric_difference(first_names):
        raise InputError(
            f"{path} and {first} have different columns: only one has "
            f"{listing(sorted(odd))}. Name files of one table, with a glob if need be."
        )


def _partition_values(path: str, source: Source) -> dict[str, str | None]:
    """The columns that Spark and Dask write as folder names, such as year=2024."""
    folders = [part for part in Path(path).parts[:-1] if part not in Path(source).parts]
    pairs = (part.split("=", 1) for part in folders if "=" in part[1:])
    return {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, value in pairs
    }


def _with_rows(
    frames: Iterator[tuple[str, pl.DataFrame, float | None]],
) -> Iterator[tuple[pl.DataFrame, float | None]]:
    """The frames that have rows, or else the last."""
    has_rows = False
    for _, frame, progress in frames:
        if frame.height:
            has_rows = True
            yield frame, progress
    if not has_rows:
        yield frame, progress


def aligned(cells: pl.DataFrame, names: list[str], context: ReadContext) -> pl.DataFrame:
    """A later batch with the columns of the first, in their order."""
    if cells.columns == names:
        return cells
    if late := sorted(set(cells.columns).difference(names)):
        text = f"Skipped {listing(late)}, which the first rows do not have."
        context.note("columns", text, warning=not context.columns)
    absent = pl.Series([None] * cells.height, dtype=pl.String)
    return pl.DataFrame([cells[name] if name in cells else absent.alias(name) for name in names])


def _file_hints(frame: pl.DataFrame, context: ReadContext) -> Hints:
    """How the file writes numbers and dates, by the options and by all its columns together."""
    pooled: list[str] = []
    for cells in frame.get_columns()[:_HINT_COLUMNS]:
        if cells.dtype == pl.String:
            present = cells.drop_nulls()
            step = len(present) // _HINT_ROWS or 1
            sample = [cell.strip() for cell in present.gather_every(step)]
            values = list(filter(looks_like_value, sample))
            pooled += values if 2 * len(values) > len(sample) else []
        elif cells.dtype.is_float() and context.marks_missing_in_text:
            pooled.append("0.5")  # read as plain numbers, so written with a point
    options, in_a_file = context.options, Hints(is_file=True)
    return Hints(
        decimal=options.decimal or "",
        day_first=options.day_first,
        missing=options.na_values,
        is_file=True,
        file_decimal=shown_convention(find_marks(pooled).proofs, False, in_a_file) or "",
        file_day_first=shown_convention(find_order(pooled).proofs, False, in_a_file),
        continental=context.continental,
        marks_missing_in_text=context.marks_missing_in_text,
    )
