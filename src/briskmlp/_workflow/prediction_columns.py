"""What `predict` can write beside a tabular model's predictions: ranges and reasons."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from .._arrays import Array
from .._errors import InputError
from .._estimators.tabular.base import quantiles_of
from .._estimators.tabular.explaining import reasons_of
from .._model.intervals import interval_levels
from .._shapley.explanation import shown_values
from .._table.cells import text_of
from .._table.table import Table
from .saved import Saved


def numbered(name: str, count: int) -> list[str]:
    """A column's name for each of several targets."""
    return [name] if count == 1 else [f"{name}_{target}" for target in range(count)]


@dataclass(frozen=True)
class Ranges:
    estimator: Any
    levels: dict[str, float]  # by the name of their column

    @classmethod
    def checked(cls, saved: Saved, coverage: float | None, quantiles: list[float]) -> "Ranges":
        flag = "--quantiles" if coverage is None else "--interval"
        if saved.predictor.labels is not None:
            raise InputError(f"{flag} needs a model of a number. For classes, use --proba.")
        if not saved.predictor.is_tabular or saved.estimator._model.intervals is None:
            raise InputError(f"{flag} needs a model that was trained with --intervals.")
        ends = () if coverage is None else interval_levels(coverage).tolist()
        levels = dict(zip(("lower", "upper"), ends, strict=False))
        return cls(saved.estimator, levels | {f"quantile_{level}": level for level in quantiles})

    def columns(self, table: Table) -> list[pl.Series]:
        targets = self.estimator._model.target.n_outputs
        values = quantiles_of(self.estimator, table, np.array([*self.levels.values()]))
        values = values.reshape(table.height, targets, len(self.levels))
        return [
            pl.Series(name, values[:, target, level])
            for level, stem in enumerate(self.levels)
            for target, name in enumerate(numbered(stem, targets))
        ]


@dataclass(frozen=True)
class Reasons:
    """The columns that moved each prediction furthest, either way."""

    estimator: Any
    count: int

    @classmethod
    def checked(cls, saved: Saved, count: int) -> "Reasons":
        if not saved.predictor.is_tabular:
            kind = type(saved.estimator).__name__
            raise InputError(f"--reasons needs a tabular model, and this one is an {kind}.")
        if saved.estimator._model.background is None:
            raise InputError(
                "--reasons needs the background rows that a model carries, and this one has none. "
                "Train it again, without --background-rows 0."
            )
        return cls(saved.estimator, min(count, len(saved.schema.used)))

    def columns(self, table: Table, outputs: Array, positive: int) -> list[pl.Series]:
        """Of two classes the positive one is explained, and of more the predicted one."""
        model, rows = self.estimator._model, np.arange(table.height)
        values, _ = reasons_of(self.estimator, table, model.background)
        values = values[:, [column.kind != "ignored" for column in model.schema.columns]]
        if hasattr(self.estimator, "classes_") and outputs.shape[1] > 2:
            values = values[rows, :, outputs.argmax(axis=1), None]
        elif positive == 0:
            values = -values
        names = pl.Series([column.name for column in model.schema.used], dtype=pl.String)
        shown = [shown_values(column, table) for column in model.schema.used]
        order, columns = np.argsort(-np.abs(values), axis=1, kind="stable"), []
        for target, stem in enumerate(numbered("reason", values.shape[2])):
            for rank, chosen in enumerate(order[:, : self.count, target].T, 1):
                texts = [text_of(shown[column][row]) for row, column in enumerate(chosen)]
                columns += [
                    names.gather(chosen).alias(f"{stem}_{rank}"),
                    pl.Series(f"{stem}_{rank}_value", texts, pl.String),
                    pl.Series(f"{stem}_{rank}_effect", values[rows, chosen, target]),
                ]
        return columns
