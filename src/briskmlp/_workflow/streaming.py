"""Reading and splitting a table that is too large for memory, on the disk or on a cluster."""

import ctypes
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _console as console
from .._arrays import Array
from .._errors import InputError
from .._evaluation.cross_validation import TrainingSet
from .._evaluation.splits import RESERVED_GROUPS, TEST_SIZE, duplicate_warnings
from .._files.options import Note
from .._files.pieces import Outline, Piece, read_pieces
from .._files.reading import aligned, name_of, numbered_table, read_batches
from .._files.series import RowSample
from .._files.sources import STDIN
from .._messages import counted, quoted
from .._model.target import MOST_CLASSES
from .._progress import progress_bar
from .._table.cells import Objects
from .._table.dataset import Dataset, numbered
from .._table.outliers import Extremes
from .._table.schema import Schema
from .._table.table import ColumnWarning, added_up, mixed
from .._training.disk import on_disk
from .._training.source import DealtParts, RowSource, sampling_rate
from .._training.splits import Copies
from . import inputs
from .roles import Roles, dataset_of, in_file_order, usable_rows, warn_of_dropped
from .scoring import Holdouts, all_labels

if TYPE_CHECKING:
    from .train import Request

_M_MMAP_THRESHOLD = -3  # from malloc.h
_BASELINE_NUMBERS, _MOST_INDICATORS = 8_000_000, 1000

#: Marks the training rows and the test rows of one piece, with no look at the other pieces.
SplitRule = Callable[[Dataset], tuple[Array, Array]]


class StreamedTable:
    """A table in pieces, which last as long as `stack`, and a sample of its cells."""

    def __init__(self, request: "Request", stack: ExitStack) -> None:
        self._request, self._pieces = request, _open_pieces(request, stack)
        with console.working("Surveying the rows"):
            outline = self._pieces.reduce(Outline.of, Outline.merged)
            assert outline is not None  # a file with no rows still gives a piece
            self._outline, rows = outline, sum(outline.heights)
            draw = partial(_sample, sampling_rate(rows, outline.size), request.splitting.seed)
            sample = self._pieces.reduce(draw, RowSample.merged)
        assert sample is not None
        #: The first has the forms and the extremes of all rows; the second is an even sample.
        self.cells = self.even = outline.with_sample(sample.frame, request.data)
        if sample.drawn.height < rows:
            text = f"They are a sample of all {rows:,}, and missing values are counted in them."
            even = outline.with_sample(sample.drawn, request.data)
            self.even = replace(even, notes=(Note("rows", text), *even.notes))
        inputs.warn_of_notes(self.cells.notes)

    def folds(self, schema: Schema, roles: Roles, sample: Dataset) -> Holdouts:
        """Split the rows once. `sample` holds the usable ones of the even sample."""
        request, outline, raw = self._request, self._outline, self.cells.raw
        seed, rows = request.splitting.seed, sum(outline.heights)
        share = 0.0 if request.test else request.splitting.test_size or TEST_SIZE
        rule, how = _split_rule(sample, self.cells is self.even, share, seed)
        rates = [sampling_rate(int(p * rows), int(p * outline.size)) for p in (1 - share, share)]
        starts = np.cumsum([0, *outline.heights])
        read = partial(_read_piece, raw.names, raw.hints, raw.source, starts, schema, roles)
        labelled = self._pieces.map(read)
        with console.working("Splitting the rows"):
            summarise = partial(_Sides.of, roles, rule, rates, seed)
            sides = labelled.reduce(summarise, partial(_Sides.merged, roles))
        assert sides is not None
        warn_of_dropped(sides.dropped, sides.rows, roles, raw.source)
        inputs.warn_of_each([*sides.extremes.warnings(raw.source), *sides.data_warnings])
        test, held_out = sides.test, sides.held_out
        if request.test is not None:
            test, held_out = self._read_test(request.test, schema, roles)
            how = "separate test rows"
        if not (sides.trained and len(test)):
            raise InputError(
                f"There are too few {'groups' if roles.group else 'rows'} to split piece by piece: "
                f"none is left to {'score' if sides.trained else 'train'} on. Change --test-size, "
                "or train in memory."
            )

        def training_set(rule: SplitRule | None, rows: Dataset, count: int) -> TrainingSet:
            rate = rates[0] * sides.trained / count
            source = RowSource(schema, labelled.map(partial(_training_side, rule)), rate)
            return TrainingSet(source, _baseline_sample(rows, sides.classes), count)

        train = everything = training_set(rule, sides.train, sides.trained)
        if request.refit and request.test is None:
            everything = training_set(None, sample, sides.rows)
        counts, scored = {"train": train.rows, "test": held_out}, f"{held_out:,} {how}"
        if len(test) < held_out:
            counts["scored"], scored = len(test), f"a sample of {len(test):,} of the {scored}"
        text = f"Trained on {counted(train.rows, 'row')} and scored on {scored}."
        labels = all_labels(train.sample, test, roles.classifies)
        return Holdouts(
            [(train, test)], 1, labels, counts, text, request.test is not None, everything
        )

    def _read_test(self, source: str, schema: Schema, roles: Roles) -> tuple[Dataset, int]:
        """Draw an even sample of bounded size from a file, and count all its usable rows."""
        request, rng = self._request, np.random.default_rng(self._request.splitting.seed)
        kept: list[Dataset] = []
        keys, dropped, rows, size = np.zeros(0), np.zeros(2, int), 0, 0
        data_warnings: list[ColumnWarning] = []
        columns = in_file_order(schema, roles.targets)
        for batch in read_batches(source, request.reading, columns, request.as_written):
            inputs.warn_of_notes(batch.notes)
            roles = roles.within(batch.raw)
            usable, lost = usable_rows(batch.raw, roles)
            data, dropped = dataset_of(usable, schema, roles), dropped + lost
            rows, size = rows + len(data), size + data.nbytes
            data_warnings += data.table.data_warnings
            keys = np.append(keys, rng.random(len(data)))
            chosen = np.flatnonzero(keys < sampling_rate(rows, size))
            kept, keys = [Dataset.joined([*kept, data]).take(chosen)], keys[chosen]
        warn_of_dropped(dropped, rows, roles, name_of(source))
        table = replace(kept[0].table, data_warnings=tuple(added_up(data_warnings)))
        return replace(kept[0], table=table), rows


def _open_pieces(request: "Request", stack: ExitStack) -> DealtParts:
    if request.scheduler is None:
        if platform.libc_ver()[0] == "glibc":  # or it keeps freed pieces in its threads' heaps
            ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**20)
        return stack.enter_context(on_disk(_local_pieces(request), request.threads))
    from ..distributed._cluster import connected
    from ..distributed._files import pieces_on

    client = stack.enter_context(connected(request.scheduler))
    with console.working(f"Reading {request.data} on the workers"):
        return pieces_on(client, request.data, request.reading, request.as_written)


def _local_pieces(request: "Request") -> Iterator[Piece]:
    with progress_bar(console.is_watching() and request.data != STDIN, "Reading") as report:
        for piece, share in read_pieces(request.data, request.reading, request.as_written):
            yield piece
            report(share or 0.0)


def _sample(rate: float, seed: int, position: int, piece: Piece) -> RowSample:
    return RowSample.of(piece.cells, rate, np.random.default_rng([seed, position, 1]))


def _read_piece(
    names: list[str],
    hints: Any,
    source: str,
    starts: Array,
    schema: Schema,
    roles: Roles,
    position: int,
    piece: Piece,
) -> tuple[Dataset, Array]:
    """Give a piece's usable rows, and count the others. `starts` are the rows before each piece."""
    context = replace(piece.context, notes=[])
    raw = numbered_table(aligned(piece.cells, names, context), context, source, starts[position])
    usable, dropped = usable_rows(replace(raw, hints=hints), roles)
    return dataset_of(usable, schema, roles), dropped


def _split_rule(sample: Dataset, is_whole: bool, share: float, seed: int) -> tuple[SplitRule, str]:
    """Choose how to hold out rows, and say it in words."""
    if sample.times is not None and share:
        times = np.sort(sample.times)
        if not len(earlier := times[times < times[-1]]):
            raise InputError("Holding out rows to score on takes at least 2 different times.")
        last = earlier[min(max(round((1 - share) * len(times)) - 1, 0), len(earlier) - 1)]
        others = " of other groups" * (sample.groups is not None)
        return partial(_by_time, last, seed), f"held out as the latest{others}"
    copies, how = Copies.among(sample, is_whole), "held out by whole groups"
    if sample.groups is None and share:
        inputs.warn_of_each(duplicate_warnings(sample, copies))
        how = "held out at random"
    return partial(_at_random, copies, share, seed), how


def _by_time(last: float, seed: int, data: Any) -> tuple[Array, Array]:
    is_later = data.times > last
    if data.groups is None:
        return ~is_later, is_later
    is_reserved = _are_drawn(data.groups, RESERVED_GROUPS, seed)
    return ~is_later & ~is_reserved, is_later & is_reserved


def _at_random(copies: Copies, share: float, seed: int, data: Dataset) -> tuple[Array, Array]:
    is_test = _are_drawn(copies.keys(data) if data.groups is None else data.groups, share, seed)
    return ~is_test, is_test


def _are_drawn(keys: Array, share: float, seed: int) -> Array:
    return mixed(keys + np.uint64(seed)) / 2**64 < share


def _training_side(rule: SplitRule | None, position: int, part: Sequence[Any]) -> Dataset | None:
    data = part[0]
    rows = np.flatnonzero(rule(data)[0]) if rule else np.arange(len(data))
    return None if not len(rows) else data if len(rows) == len(data) else data.take(rows)


@dataclass(frozen=True)
class _Sides:
    """Samples of both sides of the split, and counts of the whole. Those of pieces merge."""

    train: Dataset
    test: Dataset
    classes: Dataset  # a training row of each class, however rare
    trained: int
    held_out: int
    rows: int  # by time and by group, some are on neither side
    dropped: Array  # as from `roles.usable_rows`
    extremes: Extremes
    data_warnings: list[ColumnWarning]

    @classmethod
    def of(
        cls, roles: Roles, rule: SplitRule, rates: list[float], seed: int, position: int, part: Any
    ) -> "_Sides":
        data, dropped = part
        (learned, held), rng = rule(data), np.random.default_rng([seed, position, 5])
        trains, keys = np.flatnonzero(learned), rng.random(len(data))
        return cls(
            data.take(np.flatnonzero(learned & (keys < rates[0]))),
            data.take(np.flatnonzero(held & (keys < rates[1]))),
            data.take(trains[_first_of_each_class(data.y[trains], roles)]),
            len(trains),
            int(held.sum()),
            len(data),
            dropped,
            Extremes.of(data, roles.classifies),
            list(data.table.data_warnings),
        )

    @classmethod
    def merged(cls, roles: Roles, parts: Sequence["_Sides"]) -> "_Sides":
        classes = Dataset.joined([part.classes for part in parts])
        return cls(
            Dataset.joined([part.train for part in parts]),
            Dataset.joined([part.test for part in parts]),
            classes.take(_first_of_each_class(classes.y, roles)),
            sum(part.trained for part in parts),
            sum(part.held_out for part in parts),
            sum(part.rows for part in parts),
            np.sum([part.dropped for part in parts], axis=0),
            Extremes.merged([part.extremes for part in parts]),
            added_up(warning for part in parts for warning in part.data_warnings),
        )


def _first_of_each_class(y: Array, roles: Roles) -> Array:
    columns = y.reshape(len(y), len(roles.targets)).T if roles.classifies else [y[:0].ravel()]
    firsts = reduce(np.union1d, (np.unique(numbered(c), return_index=True)[1] for c in columns))
    if len(firsts) > MOST_CLASSES:
        raise InputError(
            f"--target: column {quoted(roles.names[0])} has more classes than the limit, "
            f"{MOST_CLASSES:,}. Is it an identifier, or a number for --task regression?"
        )
    return firsts


def _baseline_sample(rows: Dataset, classes: Dataset) -> Dataset:
    """Take as many rows as the baselines can hold one-hot, and one of each class that they miss."""
    columns = rows.table.columns.values()
    levels = sum(len(values.values) for values in columns if isinstance(values, Objects))
    width = len(columns) + min(levels, _MOST_INDICATORS) + 1
    chosen = np.random.default_rng(0).permutation(len(rows))
    rows = rows.take(np.sort(chosen[: max(2000, _BASELINE_NUMBERS // width)]))
    seen = set(rows.y.tolist()) if len(classes) and rows.y.ndim == 1 else []
    missed = [row for row, label in enumerate(classes.y.tolist()) if label not in seen]
    return Dataset.joined([rows, classes.take(np.array(missed, np.intp))])
