"""Read a source as pieces of cells, which can wait on a disk or lie on a cluster's workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from .non_data_rows import note_skipped_rows
from .options import Job, ReadOptions
from .reading import FileCells, Source, cells_of, file_cells, name_of, require_same_columns

PIECE_BYTES = 12_000_000


@dataclass(frozen=True)
class Piece:
    """Some consecutive rows of one file."""

    cells: pl.DataFrame
    path: str
    job: Job  # it counts only this piece's blank rows and repeated headers

    @property
    def nbytes(self) -> int:
        return int(self.cells.estimated_size())


def read_pieces(
    path: str, source: Source, options: ReadOptions, keep: tuple[str, ...]
) -> Iterator[tuple[Piece, float]]:
    """The pieces of one of `list_files(source)`, each with the share of the file read so far."""
    job = Job(options, (), keep, PIECE_BYTES)
    for cells, share in file_cells(path, source, job):
        yield Piece(cells, path, replace(job, notes=list(job.notes))), share
        job.blank_rows = job.repeated_headers = 0


@dataclass(frozen=True)
class Outline:
    """The size and the form of some pieces. Those of neighbours add up."""

    heights: list[int]
    size: int  # bytes in memory
    names: list[str]
    first_path: str
    last_row: tuple[object, ...]
    job: Job

    @classmethod
    def of(cls, position: int, piece: Piece) -> "Outline":
        cells = piece.cells
        last_row = cells.row(-1) if cells.height else ()
        return cls([cells.height], piece.nbytes, cells.columns, piece.path, last_row, piece.job)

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
            [height for outline in outlines for height in outline.heights],
            sum(outline.size for outline in outlines),
            list(dict.fromkeys(name for outline in outlines for name in outline.names)),
            first.first_path,
            next((outline.last_row for outline in reversed(outlines) if outline.last_row), ()),
            job,
        )

    def with_sample(self, sample: pl.DataFrame, source: Source) -> FileCells:
        """A sample of the cells, with the notes that reading them all would give."""
        job = replace(self.job, notes=list(self.job.notes))
        note_skipped_rows(self.last_row, sum(self.heights), job)
        return cells_of(sample, job, name_of(source))
