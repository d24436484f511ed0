"""Read a source whole, or in batches."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from .._errors import InputError
from .._messages import counted, listing
from .._table.columns import Column, find_column
from .._table.conversion import require_columns
from .._table.levels import as_text
from .._table.sampling import stacked
from .formats.arff import read_arff
from .formats.delimited.reader import read_delimited
from .formats.excel import read_excel
from .formats.jsonl import read_jsonl
from .formats.parquet import read_parquet
from .matching import match_names
from .non_data_rows import note_skipped_rows
from .options import Job, Note, ReadOptions
from .sources import STDIN, format_of, list_files, open_file
from .values import Typist

Source = str | os.PathLike[str]

BATCH_BYTES = 16_000_000
_READERS = {
    "delimited": read_delimited,
    "parquet": read_parquet,
    "excel": read_excel,
    "arff": read_arff,
    "jsonl": read_jsonl,
}


@dataclass(frozen=True)
class Table:
    """The rows of a source, or one batch of them."""

    #: Every column, in the file's order. Numbers and dates are typed, and missing values are null.
    frame: pl.DataFrame
    #: The columns asked for with `keep`, as the file has them, for the same rows.
    kept: pl.DataFrame
    #: The decisions that were made. A batch has only those that are new.
    notes: tuple[Note, ...]
    #: The share of the source's bytes that has been read, from 0 to 1; None for a pipe.
    progress: float | None
    #: How each column is spelled in the file. See `with_spelling`.
    spellings: Mapping[str, Column]

    def with_spelling(self, columns: Sequence[Column]) -> tuple[Column, ...]:
        """Add to `columns`, inferred from any rows of `frame`, what only the file could tell.

        That is the markers of missing values, the decimal mark, the order of day and month and
        each column's place. Store the result in the model, and prediction needs no flags.
        """
        places = {name: (index, self.frame.width) for index, name in enumerate(self.frame.columns)}
        return tuple(
            _spelled(column, self.spellings[column.name], places[column.name])
            if column.name in places
            else column
            for column in columns
        )


def _spelled(column: Column, spelling: Column, place: tuple[int, int]) -> Column:
    day_first = column.day_first if spelling.day_first is None else spelling.day_first
    if column.kind == "categorical" and spelling.kind == "datetime":
        day_first = bool(day_first)  # tells prediction that the levels are dates
    return replace(
        column,
        reason=spelling.reason
        if spelling.reason.startswith(column.reason + ";")
        else column.reason,
        missing=tuple(dict.fromkeys(column.missing + spelling.missing)),
        decimal=spelling.decimal or column.decimal,
        thousands=spelling.thousands or column.thousands,
        day_first=day_first,
        place=place,
    )


def read_table(
    source: Source,
    options: ReadOptions | None = None,
    columns: Sequence[Column] | None = None,
    *,
    keep: Sequence[str] = (),
) -> Table:
    """Read a file, a folder, a glob or standard input ("-") into memory.

    `columns` are a trained model's. Those that it uses must be present, and are read as in
    training, with nothing inferred. Other columns, such as the target, are inferred.
    `keep` names columns (or gives 1-based positions) to have verbatim as well, in `Table.kept`.

    Raises InputError for anything that cannot be read, and if there are no rows.
    """
    job = Job(options or ReadOptions(), tuple(columns or ()), tuple(keep), BATCH_BYTES)
    name = name_of(source)
    cells = stacked([frame for frame, _ in _cell_frames(source, job)], name)
    note_skipped_rows(cells.row(-1) if cells.height else (), cells.height, job)
    return table_of(cells, job, name)


def table_of(cells: pl.DataFrame, job: Job, name: str) -> Table:
    """Type the cells of a whole source, or cells that stand for the whole."""
    if cells.is_empty():
        raise InputError(f"{name} has no rows of data. If its one row is data, pass --no-header.")
    if debris := [c for c in job.unnamed if c in cells and cells[c].null_count() == cells.height]:
        cells = pl.DataFrame([column for column in cells if column.name not in debris])
        job.note("columns", f"Skipped {counted(len(debris), 'empty column')} with no name.")
    kept, cells = _kept(cells, job), _renamed(cells, job)
    require_columns(cells.columns, job.columns, name)
    typist = Typist(job, name, whole=True)
    return Table(typist.typed(cells), kept, tuple(job.notes), 1.0, typist.spellings)


def read_batches(
    source: Source,
    options: ReadOptions | None = None,
    columns: Sequence[Column] | None = None,
    *,
    keep: Sequence[str] = (),
    batch_bytes: int = BATCH_BYTES,
) -> Iterator[Table]:
    """Read as `read_table` does, in order and in batches of about `batch_bytes` of input.

    Memory does not grow with the length of the source. Every batch has the same columns and
    types, and at least one row, except that a source with a header and no rows gives one empty
    batch. The first batch decides the types, so numbers are floats even if they are whole, and a
    later value that does not fit is an InputError. With `columns`, the other columns are text:
    add a Column for the target to have it typed.
    """
    job = Job(options or ReadOptions(), tuple(columns or ()), tuple(keep), max(batch_bytes, 1))
    name = name_of(source)
    typist = Typist(job, name, whole=False)
    names: list[str] = []
    notes_given = rows = 0
    for cells, progress, is_last in _with_rows(_cell_frames(source, job)):
        names = names or cells.columns
        cells = _aligned(cells, names, job)
        rows += cells.height
        if is_last:
            note_skipped_rows(cells.row(-1) if cells.height else (), rows, job)
        kept, cells = _kept(cells, job), _renamed(cells, job)
        require_columns(cells.columns, job.columns, name)
        frame = typist.typed(cells)
        notes, notes_given = tuple(job.notes[notes_given:]), len(job.notes)
        yield Table(
            frame, kept, notes, progress and (1.0 if is_last else progress), typist.spellings
        )


def name_of(source: Source) -> str:
    return "standard input" if source == STDIN else os.fspath(source)


def _cell_frames(source: Source, job: Job) -> Iterator[tuple[pl.DataFrame, float | None]]:
    """The untyped frames of every file, each with the share of all bytes read so far."""
    paths = list_files(source)
    sizes = [0 if path == STDIN else Path(path).stat().st_size for path in paths]
    total, done, first_names = sum(sizes), 0, None
    if len(paths) > 1:
        job.note("format", f"Read {len(paths):,} files, from {paths[0]} to {paths[-1]}.")
    for path, size in zip(paths, sizes, strict=True):
        for frame, share in file_cells(path, source, job):
            first_names = first_names or frame.columns
            if not job.columns_vary:
                require_same_columns(path, frame.columns, paths[0], first_names)
            yield frame, (done + size * share) / total if total else None
        done += size


def file_cells(path: str, source: Source, job: Job) -> Iterator[tuple[pl.DataFrame, float]]:
    """The untyped frames of one of the source's files, each with the share of it read so far."""
    partition = _partition_values(path, source)
    with open_file(path) as file:
        for frame in _READERS[format_of(file)](file, job):
            frame = frame.with_columns(
                pl.repeat(value, frame.height, dtype=pl.String).alias(key)
                for key, value in partition.items()
                if key not in frame
            )
            yield frame, file.progress()


def require_same_columns(path: str, names: list[str], first: str, first_names: list[str]) -> None:
    if odd := set(names).symmetric_difference(first_names):
        raise InputError(
            f"{path} and {first} have different columns: only one has "
            f"{listing(sorted(odd))}. Name files of one table, with a glob if need be."
        )


def _partition_values(path: str, source: Source) -> dict[str, str | None]:
    """The columns that Spark and Dask write as folder names, such as year=2024."""
    named = set(Path(source).parts)
    pairs = (
        part.split("=", 1)
        for part in Path(path).parts[:-1]
        if "=" in part[1:] and part not in named
    )
    return {
        key: None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, value in pairs
    }


def _with_rows(
    frames: Iterator[tuple[pl.DataFrame, float | None]],
) -> Iterator[tuple[pl.DataFrame, float | None, bool]]:
    """The frames that have rows (or else the first), each with whether it is the last."""
    held = next(frames)
    for following in frames:
        if following[0].height:
            if held[0].height:
                yield *held, False
            held = following
    yield *held, True


def _aligned(cells: pl.DataFrame, names: list[str], job: Job) -> pl.DataFrame:
    """A later batch with the columns of the first, in their order."""
    if cells.columns == names:
        return cells
    if late := sorted(set(cells.columns).difference(names)):
        text = f"Skipped {listing(late)}, which the first rows do not have."
        job.note("columns", text, warning=not job.columns)
    absent = pl.Series([None] * cells.height, dtype=pl.String)
    return pl.DataFrame([cells[name] if name in cells else absent.alias(name) for name in names])


def _kept(cells: pl.DataFrame, job: Job) -> pl.DataFrame:
    found = (find_column(name, cells.columns, option="--keep", positions=True) for name in job.keep)
    columns = [cells[name] for name in dict.fromkeys(found)]
    if job.columns_vary:  # and so may their types, from batch to batch
        columns = [as_text(column) for column in columns]
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=cells.height)


def _renamed(cells: pl.DataFrame, job: Job) -> pl.DataFrame:
    renames = match_names(cells.columns, job)
    return cells.rename(renames) if renames else cells
