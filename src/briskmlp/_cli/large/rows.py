"""From pieces of a file to training examples, and to the samples on which scores are made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ..._arrays import Array
from ..._errors import InputError
from ..._estimators.tabular.in_parts import Examples, group_numbers
from ..._evaluation import audit
from ..._evaluation.dataset import Dataset, group_values, time_values
from ..._files.pieces import Piece
from ..._messages import quoted
from ..._model.target import MOST_CLASSES
from ..._table.columns import Column
from ..._table.conversion import typed_series
from ..._table.sampling import detached, stacked
from ..targets import Roles, labels_of, weights_of
from .splitting import Rule

_BASELINE_NUMBERS = 8_000_000
_MOST_INDICATORS = 1000
_LEAST_HASHES = 4096  # more than a sketch takes


@dataclass(frozen=True)
class Labelled:
    """A piece's usable rows. Classes are still levels: text in its canonical spelling."""

    rows: Dataset
    is_test: Array
    groups: Array | None
    dropped: Array  # how many have no target, and how many the weight 0

    @property
    def nbytes(self) -> int:
        return int(self.rows.frame.estimated_size())


def labelled(
    columns: Sequence[Column],
    roles: Roles,
    weight: Column | None,
    rule: Rule,
    position: int,
    piece: Piece,
) -> Labelled | None:
    if not piece.cells.height:
        return None
    typed = piece.typed([*columns, roles.target])
    y = typed[roles.target.name]
    has_target = y.is_not_null().to_numpy()
    keep, weights = has_target.copy(), None
    if weight:
        numbers = piece.typed([weight]).to_series()
        weights = np.zeros(len(y))
        if (numbers := numbers.filter(has_target)).ne_missing(0).any():
            weights[has_target] = weights_of(numbers)
        keep &= weights > 0
    groups = piece.column(roles.group) if roles.group else None
    times = time_values(piece.typed([rule.time]).to_series(), "--time") if rule.time else None
    rows = Dataset(
        typed.drop(y.name) if typed.width > 1 else pl.DataFrame(height=len(y)),
        y.to_numpy(),
        weights,
        None if groups is None else group_values(groups),
        times,
    )
    is_test = rule.is_test(position, piece) if rule.is_test else np.zeros(len(y), bool)
    return Labelled(
        rows if keep.all() else rows.take(np.flatnonzero(keep)),
        is_test[keep],
        None if groups is None else group_numbers(groups)[keep],
        np.array([(~has_target).sum(), has_target.sum() - keep.sum()]),
    )


@dataclass(frozen=True)
class Drawn:
    """Samples of both sides of the split, and counts of the whole."""

    train: Dataset
    test: Dataset
    classes: Dataset  # a training row of each class, however rare
    counts: Array  # training rows, test rows, then as `Labelled.dropped`

    @classmethod
    def of(
        cls, rates: tuple[float, float], seed: int, target: Column, position: int, part: Labelled
    ) -> "Drawn":
        keys = np.random.default_rng([seed, position, 5]).random(len(part.rows))
        trains = np.flatnonzero(~part.is_test)
        firsts = trains[_first_of_each(part.rows.y[trains], target.name)]
        return cls(
            _copied(part.rows, np.flatnonzero(~part.is_test & (keys < rates[0]))),
            _copied(part.rows, np.flatnonzero(part.is_test & (keys < rates[1]))),
            _copied(part.rows, firsts),
            np.array([len(trains), part.is_test.sum(), *part.dropped]),
        )

    @classmethod
    def merged(cls, target: Column, parts: Sequence["Drawn"]) -> "Drawn":
        classes = joined([part.classes for part in parts])
        return cls(
            joined([part.train for part in parts]),
            joined([part.test for part in parts]),
            classes.take(_first_of_each(classes.y, target.name)),
            np.sum([part.counts for part in parts], axis=0),
        )

    def training_sample(self) -> Dataset:
        """As many rows as the baselines can hold one-hot, and one of each class that those miss."""
        levels = sum(c.n_unique() for c in self.train.frame if c.dtype == pl.String)
        width = self.train.frame.width + min(levels, _MOST_INDICATORS) + 1
        chosen = np.random.default_rng(0).permutation(len(self.train))
        train = _copied(self.train, np.sort(chosen[: max(2000, _BASELINE_NUMBERS // width)]))
        seen = set(train.y.tolist()) if len(self.classes) else set()
        missed = [i for i, level in enumerate(self.classes.y.tolist()) if level not in seen]
        return joined([train, self.classes.take(np.array(missed, np.intp))])


def _first_of_each(y: Array, target: str) -> Array:
    if y.dtype != object:  # quantities
        return np.zeros(0, np.intp)
    firsts = pl.Series(y, dtype=pl.String).arg_unique().to_numpy().astype(np.intp)
    if len(firsts) > MOST_CLASSES:
        raise InputError(
            f"--target: column {quoted(target)} has more classes than the limit, "
            f"{MOST_CLASSES:,}. Is it an identifier, or a number for --task regression?"
        )
    return firsts


def _copied(rows: Dataset, chosen: Array) -> Dataset:
    taken = rows.take(chosen)
    return replace(taken, frame=detached(taken.frame))


def joined(parts: Sequence[Dataset]) -> Dataset:
    fields = ([getattr(part, name) for part in parts] for name in ("weights", "groups", "times"))
    return Dataset(
        stacked([part.frame for part in parts]),
        np.concatenate([part.y for part in parts]),
        *(None if values[0] is None else np.concatenate(values) for values in fields),
    )


@dataclass(frozen=True)
class Naming:
    """Each level's label, as training in memory would have it: a number, a truth or a spelling."""

    levels: list[str]
    labels: Array

    @classmethod
    def of(cls, levels: list[str], sample: pl.Series, target: Column) -> "Naming":
        """`sample` holds some of the target's values, as the file has them."""
        values, sample = pl.Series(levels, dtype=pl.String), sample.drop_nulls()
        if sample.dtype == pl.Boolean:
            return cls(levels, labels_of(values == "true"))
        if sample.dtype.is_numeric():
            kind = pl.Int64 if sample.dtype.is_integer() else pl.Float64
            if not (numbers := values.cast(kind, strict=False)).null_count():
                return cls(levels, labels_of(numbers))
        spelled = dict(zip(typed_series(sample, target), labels_of(sample), strict=True))
        return cls(levels, np.array([str(spelled.get(level, level)) for level in levels], object))

    def __call__(self, y: Array) -> Array:
        text = pl.Series(y, dtype=pl.String)
        places = text.replace_strict(self.levels, range(len(self.levels)), return_dtype=pl.Int32)
        return self.labels[places.to_numpy()]


def examples(naming: Naming | None, position: int, part: Labelled) -> Examples | None:
    trains = np.flatnonzero(~part.is_test)
    if not len(trains):
        return None
    rows = part.rows.take(trains) if part.is_test.any() else part.rows
    groups = None if part.groups is None else part.groups[trains]
    return Examples(rows.frame, naming(rows.y) if naming else rows.y[:, None], rows.weights, groups)


def telling_hashes(test_hashes: Array, classifies: bool, position: int, part: Examples) -> Array:
    """Of the training rows' hashes, those that a test row shares and those for the sketch."""
    hashes = audit.row_hashes(part.frame, part.y.ravel(), classifies)
    return merged_hashes(test_hashes, [hashes])


def merged_hashes(test_hashes: Array, parts: Sequence[Array]) -> Array:
    hashes = np.unique(np.concatenate(parts))
    places = np.searchsorted(test_hashes, hashes).clip(max=len(test_hashes) - 1)  # they are sorted
    return hashes[(test_hashes[places] == hashes) | (np.arange(len(hashes)) < _LEAST_HASHES)]
