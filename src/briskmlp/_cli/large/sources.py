"""The pieces of DATA, on this machine's disk or on a cluster, and a table that stands for them."""

import ctypes
import platform
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from ..._estimators.tabular.progress import progress_bar
from ..._files import Table, list_files
from ..._files.pieces import Outline, Piece, read_pieces
from ..._files.sources import STDIN
from ..._table.sampling import Sample, sampling_rate, stacked
from ..._training.sharded.disk import on_disk
from ..._training.sharded.learner import Parts
from .. import console, inputs
from ..train import Request

_M_MMAP_THRESHOLD = -3  # from malloc.h

IsTest = Callable[[int, Piece], np.ndarray]


@contextmanager
def opened(request: Request) -> Iterator[Parts]:
    """Parts that are `Piece`s."""
    if request.scheduler is None:
        _give_back_large_blocks()
        with on_disk(_read_here(request), request.threads) as parts:
            yield parts
        return
    from ...distributed._cluster import connected
    from ...distributed._files import pieces_on

    with connected(request.scheduler) as client:
        with console.working(f"Reading {request.data} on the workers"):
            pieces = pieces_on(client, request.data, request.reading)
        yield pieces


def _give_back_large_blocks() -> None:
    """Left alone, glibc keeps hundreds of megabytes of freed pieces in its threads' heaps."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**20)


def _read_here(request: Request) -> Iterator[Piece]:
    paths = list_files(request.data)
    sizes = [0 if path == STDIN else Path(path).stat().st_size for path in paths]
    done, total = 0, sum(sizes)
    with progress_bar(sys.stderr.isatty() and total > 0, "Reading") as report:
        for path, size in zip(paths, sizes, strict=True):
            for piece, share in read_pieces(path, request.data, request.reading):
                yield piece
                report((done + share * size) / max(total, 1))
            done += size


@dataclass(frozen=True)
class Survey:
    table: Table  # a sample, with the types and spellings of the whole
    training_rows: pl.DataFrame  # those of the sample
    drawn_rows: pl.DataFrame  # the sample without the made-up rows of extremes


def outline_of(pieces: Parts) -> Outline:
    outline = pieces.reduce(_outline, Outline.merged)
    assert outline is not None  # a file with no rows still gives a piece
    return outline


def survey(pieces: Parts, outline: Outline, is_test: IsTest | None, request: Request) -> Survey:
    rate = sampling_rate(outline.rows, outline.size)
    samples = pieces.reduce(partial(_sample, is_test, rate, request.seed), _merge)
    assert samples is not None
    frames = [sample.frame for sample in samples]
    table = outline.table(stacked(frames, inputs.source_name(request.data)), request.data)
    is_drawn = [
        np.arange(frame.height) >= frame.height - sample.drawn.height
        for frame, sample in zip(frames, samples, strict=True)
    ]
    drawn = table.frame.filter(np.concatenate(is_drawn))
    return Survey(table, table.frame.head(frames[0].height), drawn)


def _outline(position: int, piece: Piece) -> Outline:
    return Outline.of(piece)


def _sample(
    is_test: IsTest | None, rate: float, seed: int, position: int, piece: Piece
) -> list[Sample]:
    """Of the training rows, and of the test rows."""
    sides = [piece.cells]
    if is_test and piece.cells.height:
        held = is_test(position, piece)
        sides = [piece.cells.filter(~held), piece.cells.filter(held)]
    elif is_test:
        sides *= 2
    rng = np.random.default_rng([seed, position, 1])
    return [Sample.of(cells, rate, rng) for cells in sides]


def _merge(parts: list[list[Sample]]) -> list[Sample]:
    return [Sample.merged(side) for side in zip(*parts, strict=True)]
