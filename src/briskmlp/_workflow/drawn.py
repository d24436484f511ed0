"""Samples of both sides of a split that is made piece by piece, and counts of the whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .._arrays import Array
from .._errors import InputError
from .._messages import quoted
from .._model.target import MOST_CLASSES
from .._table.cells import Objects
from .._table.dataset import Dataset, numbered
from .._table.outliers import Extremes
from .._table.table import Surprise, added_up
from .roles import Roles

IsTest = Callable[[int, Dataset], Array]

_BASELINE_NUMBERS = 8_000_000
_MOST_INDICATORS = 1000


@dataclass(frozen=True)
class Drawn:
    train: Dataset
    test: Dataset
    classes: Dataset  # a training row of each class, however rare
    trained: int
    held_out: int
    dropped: Array  # as from `roles.usable_rows`
    extremes: Extremes
    surprises: list[Surprise]

    @classmethod
    def of(
        cls,
        roles: Roles,
        is_test: IsTest,
        rates: Sequence[float],
        seed: int,
        position: int,
        part: tuple[Dataset, Array],
    ) -> "Drawn":
        data, dropped = part
        held, keys = (
            is_test(position, data),
            np.random.default_rng([seed, position, 5]).random(len(data)),
        )
        trains = np.flatnonzero(~held)
        return cls(
            data.take(np.flatnonzero(~held & (keys < rates[0]))),
            data.take(np.flatnonzero(held & (keys < rates[1]))),
            data.take(trains[_first_of_each_class(data.y[trains], roles)]),
            len(trains),
            int(held.sum()),
            dropped,
            Extremes.of(data, roles.classifies),
            list(data.table.surprises),
        )

    @classmethod
    def merged(cls, roles: Roles, parts: Sequence["Drawn"]) -> "Drawn":
        classes = Dataset.joined([part.classes for part in parts])
        return cls(
            Dataset.joined([part.train for part in parts]),
            Dataset.joined([part.test for part in parts]),
            classes.take(_first_of_each_class(classes.y, roles)),
            sum(part.trained for part in parts),
            sum(part.held_out for part in parts),
            np.sum([part.dropped for part in parts], axis=0),
            Extremes.merged([part.extremes for part in parts]),
            added_up(surprise for part in parts for surprise in part.surprises),
        )

    def training_sample(self) -> Dataset:
        """As many rows as the baselines can hold one-hot, and one of each class that those miss."""
        columns = self.train.table.columns.values()
        levels = sum(len(values.values) for values in columns if isinstance(values, Objects))
        width = len(columns) + min(levels, _MOST_INDICATORS) + 1
        chosen = np.random.default_rng(0).permutation(len(self.train))
        train = self.train.take(np.sort(chosen[: max(2000, _BASELINE_NUMBERS // width)]))
        seen = set(train.y.tolist()) if len(self.classes) else set()
        missed = [row for row, label in enumerate(self.classes.y.tolist()) if label not in seen]
        return Dataset.joined([train, self.classes.take(np.array(missed, np.intp))])


def _first_of_each_class(y: Array, roles: Roles) -> Array:
    firsts = np.unique(numbered(y if roles.classifies else y[:0]), return_index=True)[1]
    if len(firsts) > MOST_CLASSES:
        raise InputError(
            f"--target: column {quoted(roles.target.name)} has more classes than the limit, "
            f"{MOST_CLASSES:,}. Is it an identifier, or a number for --task regression?"
        )
    return firsts
