"""Read a source as pieces of cells, which can wait on a disk or lie on a cluster's workers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from .options import ReadContext, ReadOptions
from .reading import FileCells, Source, cells_of, name_of, read_frames, require_same_columns

PIECE_BYTES = 12_000_000


@dataclass(frozen=True)
class Piece:
    """Some consecutive rows of one file."""

    cells: pl.DataFrame
    path: str
    context: ReadContext  # it counts only this piece's skipped rows

    @property
    def nbytes(self) -> int:
        return int(self.cells.estimated_size())


def read_pieces(
    source: Source, options: ReadOptions, keep: tuple[str, ...], paths: list[str] | None = None
) -> Iterator[tuple[Piece, float | None]]:
    """Yield the pieces of a source, or of `paths` among its files, each with the share read."""
    context = ReadContext(options, (), keep, PIECE_BYTES)
    for path, cells, share in read_frames(source, context, paths):
        yield Piece(cells, path, replace(context, notes=list(context.notes))), share
        context.skipped = Counter()


@dataclass(frozen=True)
class Outline:
    """The sizes, column names and notes of consecutive pieces."""

    heights: list[int]
    size: int  # bytes in memory
    names: list[str]
    first_path: str
    context: ReadContext

    @classmethod
    def of(cls, position: int, piece: Piece) -> "Outline":
        cells = piece.cells
        return cls([cells.height], piece.nbytes, cells.columns, piece.path, piece.context)

    @classmethod
    def merged(cls, outlines: Sequence["Outline"]) -> "Outline":
        first, contexts = outlines[0], [outline.context for outline in outlines]
        context = replace(
            first.context,
            notes=list(dict.fromkeys(note for context in contexts for note in context.notes)),
            marks_missing_in_text=any(context.marks_missing_in_text for context in contexts),
            columns_vary=any(context.columns_vary for context in contexts),
            unnamed=set().union(*(context.unnamed for context in contexts)),
            skipped=sum((context.skipped for context in contexts), Counter()),
        )
        for other in () if context.columns_vary else outlines:
            require_same_columns(other.first_path, other.names, first.first_path, first.names)
        return cls(
            [height for outline in outlines for height in outline.heights],
            sum(outline.size for outline in outlines),
            list(dict.fromkeys(name for outline in outlines for name in outline.names)),
            first.first_path,
            context,
        )

    def with_sample(self, sample: pl.DataFrame, source: Source) -> FileCells:
        """A sample of the cells, with the notes that reading them all would give."""
        context = replace(self.context, notes=list(self.context.notes))
        return cells_of(sample, context, name_of(source))
