"""Looking inside a tabular estimator: Shapley values, importances and embeddings."""

import weakref
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..._arrays import Array
from ..._engine.thread_pool import run_together
from ..._engine.threads import serial_blas, thread_count
from ..._errors import InputError
from ..._model.ensemble import Ensemble
from ..._model.hidden_layer import embed
from ..._model.model import Model
from ..._model.target import ClassTarget
from ..._shapley.explanation import Explanation
from ..._shapley.values import shapley_values
from ..._table.cells import Cells, Typed, text_of
from ..._table.containers import raw_table
from ..._table.table import Table
from ..._training.forward import kernel_forward
from .columns import ReadsTables, warn_of

_MOST_IMPORTANCE_ROWS = 200
_NO_BACKGROUND = (
    "This model carries no background rows to compare with, as it was fitted with "
    "background_rows=0 or saved by an earlier version."
)
# Kept apart from the estimator, which reading an attribute must not change.
_importances: "weakref.WeakKeyDictionary[Ensemble, Array]" = weakref.WeakKeyDictionary()


class Explains(ReadsTables):
    background_rows: int = 100
    n_jobs: int | None
    _model: Model

    def explain(self, X: Any, background: Any = None) -> Explanation:
        """Each row's Shapley values: how far each input column moves its prediction from the base.

        They are probabilities (for two classes, of `classes_[1]`), or in the target's units.

        Parameters
        ----------
        X : as for `predict`
        background : like X, default=None
            The rows to compare with. None takes the averaged rows that the model carries.

        Returns
        -------
        Explanation
            With `values`, `base_values`, `data` and `feature_names`, shaped as in shap, whose
            plots accept it. More than two classes, or several targets, add a last axis.
        """
        check_is_fitted(self)
        model = self._model
        table = self._read(model.schema, X)
        warn_of(model.data_warnings(table))
        values, base = reasons_of(self, table, self._background(background))
        bases, outputs = np.tile(base, (table.height, 1)), _output_names(model)
        if len(base) == 1:
            values, bases, outputs = values[..., 0], bases[:, 0], outputs and outputs[-1]
        names = [column.name for column in model.schema.columns]
        return Explanation(
            values, bases, _data(model, table, X), names, outputs, model.target.classifies
        )

    def embed(self, X: Any) -> Array:
        """Each row's place in a hidden layer, for clustering, search and plots.

        Rows that the model treats alike lie close together. The layer is the last hidden one of
        the network with the largest share in the ensemble, folded into 128 numbers if it is wider.

        Parameters
        ----------
        X : as for `predict`

        Returns
        -------
        embedding : float32 ndarray of shape (n_samples, at most 128)
        """
        check_is_fitted(self)
        table = self._read(self._model.schema, X)
        warn_of(self._model.data_warnings(table))
        return embed(self._model.ensemble, table)

    @property
    def feature_importances_(self) -> Array:
        """Each input column's share of the background rows' absolute Shapley values."""
        check_is_fitted(self)
        model = self._model
        if model.background is None:
            raise AttributeError(
                f"{_NO_BACKGROUND} In place of feature_importances_, average "
                "abs(model.explain(X, background=X).values) over the rows."
            )
        if model.ensemble not in _importances:
            step = -(-model.background.height // _MOST_IMPORTANCE_ROWS)
            rows = model.background.take(slice(None, None, step))
            sizes = np.abs(reasons_of(self, rows, model.background, is_rough=True)[0]).mean(axis=0)
            if not model.target.classifies:  # each target counts alike, in any units
                sizes = _shares(sizes)
            _importances[model.ensemble] = _shares(sizes.sum(axis=1))
        return _importances[model.ensemble].copy()

    def _background(self, given: Any) -> Table:
        if given is None:
            if self._model.background is None:
                raise InputError(f"{_NO_BACKGROUND} Pass some typical rows as background=.")
            return self._model.background
        try:
            table = self._read(self._model.schema, given)
        except InputError as error:
            raise InputError(f"The background cannot be used: {error}") from None
        if not table.height:
            raise InputError("The background has no rows.")
        warn_of(f"In the background: {warning}" for warning in self._model.data_warnings(table))
        return table


def reasons_of(
    estimator: Explains, table: Table, background: Table, is_rough: bool = False
) -> tuple[Array, Array]:
    """Shapley values (rows, input columns, outputs), and their base (outputs,)."""
    forward, threads = partial(kernel_forward, 1), thread_count(estimator.n_jobs)
    with serial_blas():
        return shapley_values(
            estimator._model, table, background, forward, threads, is_rough, run_together
        )


def _shares(sizes: Array) -> Array:
    total = sizes.sum(axis=0)
    return sizes / np.where(total > 0, total, 1)


def _output_names(model: Model) -> Any:
    if isinstance(model.target, ClassTarget):
        return [text_of(label) for label in model.target.labels.tolist()]
    count = model.target.n_outputs
    names = list(model.target.names) or [f"target {index}" for index in range(count)]
    return names if count > 1 else None


def _data(model: Model, table: Table, X: Any) -> Array:
    """The values shown (rows, input columns). An ignored column is as X has it, or NaN."""
    raw = raw_table(X)
    positions, _ = model.schema.positions_in(raw, "the model")
    columns = []
    for column in model.schema.columns:
        if column.name in table.columns:
            columns.append(column.shown(table[column.name]))
        elif column.name not in positions:
            columns.append(np.full(table.height, np.nan))
        else:
            columns.append(_as_given(raw.cells_at(positions[column.name])))
    # shap sorts a column's values, which it cannot do with NaN among text.
    columns = [np.where(c == c, c, "(missing)") if c.dtype == object else c for c in columns]
    return np.stack(columns, axis=1)


def _as_given(cells: Cells) -> Array:
    if isinstance(cells, Typed) and cells.array.dtype.kind in "biuf":
        return cells.array.astype(np.float64)
    objects = cells.objects()
    return objects.per_row(np.array([text_of(v) or np.nan for v in objects.values], object))
