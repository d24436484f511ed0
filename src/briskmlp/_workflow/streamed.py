"""The rows of DATA as pieces on this machine's disk or on a cluster, split piece by piece."""

import ctypes
import math
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._estimators.tabular.base import BaseTabular
from .._evaluation.audit import recurring_hashes, row_hashes
from .._evaluation.cross_validation import TrainingSet
from .._evaluation.splits import TEST_SIZE, copies_warning
from .._files.options import Note
from .._files.pieces import Outline, Piece, read_pieces
from .._files.reading import aligned, name_of, numbered_table, read_batches
from .._files.sampling import RowSample
from .._files.sources import STDIN
from .._messages import counted
from .._progress import progress_bar
from .._table.cells import RawTable
from .._table.dataset import Dataset
from .._table.schema import Schema
from .._table.table import Surprise, added_up, mixed
from .._training.checkpoint import checkpoint_for
from .._training.disk import on_disk
from .._training.source import DealtParts, RowSource, sampling_rate
from . import inputs
from .drawn import Drawn, IsTest
from .observer import Observer
from .request import Request
from .roles import Roles, dataset_of, in_file_order, times_of, usable_rows, warn_of_dropped
from .scoring import Folds, all_labels

_M_MMAP_THRESHOLD = -3  # from malloc.h


@contextmanager
def opened_pieces(request: Request, observer: Observer) -> Iterator[DealtParts]:
    if request.scheduler is None:
        if platform.libc_ver()[0] == "glibc":  # or it keeps freed pieces in its threads' heaps
            ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**20)
        with on_disk(_read_here(request, observer), request.threads) as parts:
            yield parts
        return
    from ..distributed._cluster import connected
    from ..distributed._files import pieces_on

    with connected(request.scheduler) as client:
        with observer.working(f"Reading {request.data} on the workers"):
            pieces = pieces_on(client, request.data, request.reading, request.as_written)
        yield pieces


def _read_here(request: Request, observer: Observer) -> Iterator[Piece]:
    with progress_bar(observer.is_watching() and request.data != STDIN, "Reading") as report:
        for piece, share in read_pieces(request.data, request.reading, request.as_written):
            yield piece
            report(share or 0.0)


class Streamed:
    def __init__(self, request: Request, observer: Observer, pieces: DealtParts) -> None:
        self._request, self._observer, self._pieces = request, observer, pieces
        with observer.working("Surveying the rows"):
            outline = pieces.reduce(Outline.of, Outline.merged)
            assert outline is not None  # a file with no rows still gives a piece
            self._outline, rows = outline, sum(outline.heights)
            draw = partial(_sample, sampling_rate(rows, outline.size), request.splitting.seed)
            sample = pieces.reduce(draw, RowSample.merged)
        assert sample is not None
        self.cells = self.shown = outline.with_sample(sample.frame, request.data)
        if sample.drawn.height < rows:
            text = f"They are a sample of all {rows:,}, and missing values are counted in them."
            shown = outline.with_sample(sample.drawn, request.data)
            self.shown = replace(shown, notes=(Note("rows", text), *shown.notes))
        inputs.warn_of_notes(self.cells.notes)

    def folds(self, schema: Schema, roles: Roles, estimator: BaseTabular) -> Folds:
        request, outline, raw = self._request, self._outline, self.cells.raw
        share, seed = request.splitting.test_size or TEST_SIZE, request.splitting.seed
        fixed = {"--target": roles.target.name, "--test-size": share}
        checkpoint = checkpoint_for(request.checkpoint, estimator.get_params() | fixed)
        is_test, how = self._rule(schema, roles, share, seed)
        share, rows = 0.0 if request.test else share, sum(outline.heights)
        rates = [
            sampling_rate(int(part * rows), int(part * outline.size)) for part in (1 - share, share)
        ]
        starts = np.cumsum([0, *outline.heights])
        reader = _Reader(raw.names, raw.hints, raw.source, starts, schema, roles)
        labelled = self._pieces.map(reader)
        with self._observer.working("Splitting the rows"):
            draw = partial(Drawn.of, roles, is_test, rates, seed)
            drawn = labelled.reduce(draw, partial(Drawn.merged, roles))
        assert drawn is not None
        warn_of_dropped(drawn.dropped, drawn.trained + drawn.held_out, roles, raw.source)
        inputs.warn_of_each([*drawn.extremes.warnings(raw.source), *drawn.surprises])
        test, held_out = drawn.test, drawn.held_out
        if request.test is not None:
            test, held_out = self._separate_test(request.test, schema, roles)
        if not (drawn.trained and len(test)):
            raise InputError(
                f"There are too few {'groups' if roles.group else 'rows'} to split piece by piece: "
                f"none is left to {'score' if drawn.trained else 'train'} on. Change --test-size, "
                "or train in memory."
            )
        source = RowSource(
            schema, labelled.map(partial(_training_side, is_test)), rates[0], checkpoint
        )
        train = TrainingSet(source, drawn.training_sample(), drawn.trained)
        counts, scored = {"train": train.rows, "test": held_out}, f"{held_out:,} {how}"
        if len(test) < held_out:
            counts["scored"], scored = len(test), f"a sample of {len(test):,} of the {scored}"
        text = f"Trained on {counted(train.rows, 'row')} and scored on {scored}."
        labels = all_labels(train.sample, test, roles.classifies)
        return Folds([(train, test)], 1, labels, counts, text, request.test is not None)

    def _rule(self, schema: Schema, roles: Roles, share: float, seed: int) -> tuple[IsTest, str]:
        """Which rows of a piece are test rows, with no look at the other pieces."""
        if self._request.test is not None:
            return partial(_at_random, 0.0, seed), "separate test rows"
        if roles.group:
            return partial(_by_group, share, seed), "held out by whole groups"
        usable = usable_rows(self.shown.raw, roles)[0]
        if not roles.time:
            recurring = recurring_hashes(dataset_of(usable, schema, roles), roles.classifies)
            if recurring is None:
                return partial(_at_random, share, seed), "held out at random"
            inputs.warn_of_each([copies_warning("some repeat")])
            rule = partial(_with_copies_together, roles.classifies, recurring, share, seed)
            return rule, "held out at random"
        times = np.sort(times_of(usable, roles.time, "--time"))
        if not len(earlier := times[times < times[-1]]):
            raise InputError("Holding out rows to score on takes at least 2 different times.")
        last = earlier[min(max(round((1 - share) * len(times)) - 1, 0), len(earlier) - 1)]
        return partial(_by_time, last), "held out as the latest"

    def _separate_test(self, source: str, schema: Schema, roles: Roles) -> tuple[Dataset, int]:
        """An even sample of bounded size, in one pass, and the number of all usable rows."""
        request, rng = self._request, np.random.default_rng(self._request.splitting.seed)
        kept: list[Dataset] = []
        keys, dropped, rows, size = np.zeros(0), np.zeros(2, int), 0, 0
        surprises: list[Surprise] = []
        columns = in_file_order(schema, roles.target)
        for batch in read_batches(source, request.reading, columns, request.as_written):
            inputs.warn_of_notes(batch.notes)
            roles = roles.within(batch.raw)
            usable, lost = usable_rows(batch.raw, roles)
            data, dropped = dataset_of(usable, schema, roles), dropped + lost
            rows, size = rows + len(data), size + data.nbytes
            surprises += data.table.surprises
            keys = np.append(keys, rng.random(len(data)))
            chosen = np.flatnonzero(keys < sampling_rate(rows, size))
            kept, keys = [Dataset.joined([*kept, data]).take(chosen)], keys[chosen]
        warn_of_dropped(dropped, rows, roles, name_of(source))
        table = replace(kept[0].table, surprises=tuple(added_up(surprises)))
        return replace(kept[0], table=table), rows


def _sample(rate: float, seed: int, position: int, piece: Piece) -> RowSample:
    return RowSample.of(piece.cells, rate, np.random.default_rng([seed, position, 1]))


@dataclass(frozen=True)
class _Reader:
    """Gives a piece's usable rows, and how many others it has."""

    names: list[str]
    hints: Any
    source: str
    starts: Array  # the rows before each piece
    schema: Schema
    roles: Roles

    def __call__(self, position: int, piece: Piece) -> tuple[Dataset, Array]:
        context = replace(piece.context, notes=[])
        frame = aligned(piece.cells, self.names, context)
        raw: RawTable = numbered_table(frame, context, self.source, self.starts[position])
        usable, dropped = usable_rows(replace(raw, hints=self.hints), self.roles)
        return dataset_of(usable, self.schema, self.roles), dropped


def _training_side(is_test: IsTest, position: int, part: Sequence[Any]) -> Dataset | None:
    rows = np.flatnonzero(~is_test(position, data := part[0]))
    return None if not len(rows) else data if len(rows) == len(data) else data.take(rows)


def _at_random(share: float, seed: int, position: int, data: Dataset) -> Array:
    rng = np.random.default_rng([seed, position, 4])
    return rng.permutation(len(data)) < math.floor(round(share * len(data), 6) + rng.random())


def _with_copies_together(
    classifies: bool, recurring: Array, share: float, seed: int, position: int, data: Dataset
) -> Array:
    hashes = row_hashes(data, classifies)
    by_record = mixed(hashes + np.uint64(seed)) / 2**64 < share
    return np.where(np.isin(hashes, recurring), _at_random(share, seed, position, data), by_record)


def _by_group(share: float, seed: int, position: int, data: Any) -> Array:
    return mixed(data.groups + np.uint64(seed)) / 2**64 < share


def _by_time(last: Any, position: int, data: Any) -> Array:
    return data.times > last
