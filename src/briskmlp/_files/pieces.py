"""Read a source as untyped pieces, whose types are settled later, on a sample of all of them.

Unlike `read_batches`, this lets no piece decide for the rest, so it suits training: a column may
be empty, or look like numbers, at the start only.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from .._table.columns import Column
from .non_data_rows import note_skipped_rows
from .options import Job, ReadOptions
from .reading import Source, Table, file_cells, name_of, require_same_columns, table_of
from .values import Typist

PIECE_BYTES = 12_000_000


@dataclass(frozen=True)
class Piece:
    """Some consecutive rows of one file."""

    cells: pl.DataFrame
    path: str
    rows_before: int  # in its file
    job: Job  # it counts only this piece's blank rows and repeated headers

    def column(self, name: str) -> pl.Series:
        """Empty if these rows lack it, as some of JSON Lines may."""
        if name in self.cells:
            return self.cells[name]
        return pl.Series(name, [None] * self.cells.height, pl.String)

    def typed(self, columns: Sequence[Column]) -> pl.DataFrame:
        """Those of `columns` that are not ignored, as a model that was trained on them reads."""
        used = tuple(column for column in columns if column.kind != "ignored")
        job = replace(self.job, columns=used, notes=[])
        typist = Typist(job, name_of(self.path), whole=False, rows_done=self.rows_before)
        return typist.typed(pl.DataFrame([self.column(column.name) for column in used]))


def read_pieces(path: str, source: Source, options: ReadOptions) -> Iterator[tuple[Piece, float]]:
    """The pieces of one of `list_files(source)`, each with the share of the file read so far."""
    job, rows = Job(options, (), (), PIECE_BYTES), 0
    for cells, share in file_cells(path, source, job):
        yield Piece(cells, path, rows, replace(job, notes=list(job.notes))), share
        job.blank_rows = job.repeated_headers = 0
        rows += cells.height


@dataclass(frozen=True)
class Outline:
    """The size and the form of some pieces. Those of neighbours add up."""

    rows: int
    size: int  # bytes in memory
    names: list[str]
    first_path: str
    last_row: tuple[object, ...]
    job: Job

    @classmethod
    def of(cls, piece: Piece) -> "Outline":
        cells = piece.cells
        last_row = cells.row(-1) if cells.height else ()
        size = int(cells.estimated_size())
        return cls(cells.height, size, cells.columns, piece.path, last_row, piece.job)

    @classmethod
    def merged(cls, outlines: Sequence["Outline"]) -> "Outline":
        first, jobs = outlines[0], [outline.job for outline in outlines]
        job = replace(
            first.job,
            notes=list(dict.fromkeys(note for job in jobs for note in job.notes)),
            marks_missing_in_text=any(job.marks_missing_in_text for job in jobs),
            columns_vary=any(job.columns_vary for job in jobs),
            unnamed=set().union(*(job.unnamed for job in jobs)),
            blank_rows=sum(job.blank_rows for job in jobs),
            repeated_headers=sum(job.repeated_headers for job in jobs),
        )
        for other in () if job.columns_vary else outlines:
            require_same_columns(other.first_path, other.names, first.first_path, first.names)
        return cls(
            sum(outline.rows for outline in outlines),
            sum(outline.size for outline in outlines),
            list(dict.fromkeys(name for outline in outlines for name in outline.names)),
            first.first_path,
            next((outline.last_row for outline in reversed(outlines) if outline.last_row), ()),
            job,
        )

    def table(self, sample: pl.DataFrame, source: Source) -> Table:
        """A sample of the cells, typed as `read_table` would type them all."""
        job = replace(self.job, notes=list(self.job.notes))
        note_skipped_rows(self.last_row, self.rows, job)
        return table_of(sample, job, name_of(source))
