"""DaskTabularClassifier and DaskTabularRegressor."""

import os
from collections.abc import Callable
from functools import partial
from inspect import Signature, signature
from typing import Any, ClassVar, Self, TypeVar

import dask
import dask.array
import numpy as np
from distributed import Client, default_client
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from .._arrays import Array
from .._errors import InputError
from .._estimators.tabular.base import BaseTabular
from .._estimators.tabular.classifier import TabularClassifier
from .._estimators.tabular.regressor import TabularRegressor
from .._model.target import target_array
from .._table.containers import any_table
from .._table.dataset import Dataset
from .._table.schema import Schema
from .._table.table import Table
from .._training.checkpoint import checkpoint_for
from .._training.source import RowSource
from ._cluster import require_workers
from ._collections import aligned_parts, in_memory, require_settled_order, row_blocks
from ._source import source_of

Estimator = TypeVar("Estimator", bound="_OnCluster")

_OWN_CONSTRAINTS: dict[str, list[Any]] = {
    "client": [None, Client],
    "checkpoint": [None, str, os.PathLike],
}


class _OnCluster(BaseTabular):
    _ordinary: ClassVar[type[BaseTabular]]
    client: Client | None
    checkpoint: str | os.PathLike[str] | None

    def _source(self, seed: int, X: Any, y: Any, *beside: Any) -> RowSource:
        checkpoint = checkpoint_for(self.checkpoint, self.get_params())
        if not dask.is_dask_collection(X):
            raise InputError(
                f"X must be a Dask frame or array, not {type(X).__name__}. Convert it with "
                f"dask.dataframe.from_pandas, or use {self._ordinary.__name__}."
            )
        if y is None:
            target_array(y)  # raises
        given = dict(zip(("y", "sample_weight", "groups", "time"), (y, *beside), strict=True))
        parts = aligned_parts(self._connected_client(), X, given)
        return source_of(self._twin(), parts, seed, checkpoint)

    def _validation(self, source: RowSource, X: Any, y: Any, weights: Any) -> Dataset | None:
        given = {"X_val": X, "y_val": y, "sample_weight_val": weights}
        return super()._validation(source, *in_memory(self.client, given))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or R² for regression. Predictions and targets are brought to the client."""
        values = {"X": X, "y": y, "sample_weight": sample_weight}
        predict = self._on_blocks("predict", X) if dask.is_dask_collection(X) else None
        rows, truth, weights = in_memory(self.client, values, predict)
        return self._score(rows if predict else self.predict(rows), truth, weights)

    def to_local(self) -> Any:
        """The fitted model as the ordinary estimator, whose pickle needs no Dask."""
        check_is_fitted(self)
        local = self._twin()
        local.__dict__.update({k: v for k, v in vars(self).items() if k not in _OWN_CONSTRAINTS})
        return local

    def _read(self, schema: Schema, X: Any) -> Table:
        return super()._read(schema, _not_lazy(X))

    def _new_rows(self, X: Any, y: Any, weights: Any, learns: bool) -> RowSource:
        return super()._new_rows(_not_lazy(X), y, weights, learns)

    def _twin(self) -> BaseTabular:
        parameters = self.get_params(deep=False)
        return self._ordinary(**{k: v for k, v in parameters.items() if k not in _OWN_CONSTRAINTS})

    def _connected_client(self) -> Client:
        try:
            client = self.client or default_client()
        except ValueError:
            raise InputError(
                "There is no Dask client. Start one, as with distributed.Client(address), and "
                "pass it as client=."
            ) from None
        require_workers(client)
        return client

    def _predicted(
        self, method: str, X: Any, shape: tuple[int, ...], dtype: Any, *more: Any
    ) -> Any:
        """A lazy array for a Dask collection; for anything else, what the ordinary method gives."""
        if not dask.is_dask_collection(X):
            return getattr(self.to_local(), method)(X, *more)
        predict, blocks = self._on_blocks(method, X, *more), row_blocks(X)
        require_settled_order(blocks)
        empty = np.empty((0, *shape), dtype)
        lengths = X.chunks[0] if isinstance(X, dask.array.Array) else [np.nan] * len(blocks)
        pieces = [
            dask.array.from_delayed(predict(block, empty), (rows, *shape), meta=empty)
            for block, rows in zip(blocks, lengths, strict=True)
        ]
        return dask.array.concatenate(pieces)

    def _on_blocks(self, method: str, X: Any, *more: Any) -> Callable[..., Any]:
        """The ordinary method, for delayed blocks of X. It refuses now what would fail later."""
        local = self.to_local()
        if hasattr(X, "columns"):
            self._model.schema.positions_in(any_table(X._meta), type(self).__name__)
        local.n_jobs = 1  # Dask runs partitions side by side
        return partial(dask.delayed(_predict), dask.delayed(local, traverse=False), method, more)

    def __getstate__(self) -> dict[str, Any]:
        """A connection cannot be pickled."""
        return super().__getstate__() | {"client": None}

    def __sklearn_clone__(self) -> Self:
        parameters = self.get_params(deep=False)
        client = parameters.pop("client")
        return type(self)(client=client, **clone(parameters, safe=False))


def _not_lazy(X: Any) -> Any:
    if dask.is_dask_collection(X):
        raise InputError(
            "Only fit, predict, predict_proba and score take a Dask collection. For update, "
            "calibrate, explain and the rest, pass rows in memory, such as "
            "X.sample(frac=0.01).compute()."
        )
    return X


def _predict(
    model: BaseTabular, method: str, more: tuple[Any, ...], block: Any, empty: Array | None = None
) -> Array | None:
    return getattr(model, method)(block, *more) if len(block) else empty


def _with_ordinary_parameters(cls: type[Estimator]) -> type[Estimator]:
    """Give a class the constructor of its ordinary estimator, plus `client` and `checkpoint`."""
    ordinary: Any = cls._ordinary

    def __init__(
        self: Any, *preset: str, client: Any = None, checkpoint: Any = None, **parameters: Any
    ) -> None:
        ordinary.__init__(self, *preset, **parameters)
        self.client, self.checkpoint = client, checkpoint

    own, theirs = ([*signature(f).parameters.values()] for f in (__init__, ordinary.__init__))
    __init__.__signature__ = Signature([*theirs[:2], *own[2:4], *theirs[2:]])  # type: ignore[attr-defined]
    cls.__init__ = __init__  # type: ignore[method-assign]
    cls._parameter_constraints = ordinary._parameter_constraints | _OWN_CONSTRAINTS
    return cls


@_with_ordinary_parameters
class DaskTabularClassifier(_OnCluster, TabularClassifier):
    """TabularClassifier, trained on a Dask cluster from Dask frames or arrays.

    The fitted model is an ordinary one: `save` and `to_onnx` take it, and `to_local` gives it as
    a TabularClassifier. It depends on the partitions and on the number of workers.

    In `fit`, partitions may be of any size, empty or sorted. The rows of y, the weights and the
    groups are matched to those of X by position. Only samples of bounded size come to the client,
    and X_val, so keep that small.

    Parameters
    ----------
    client : distributed.Client, default=None
        None takes the current client. A pickle leaves it out.
    checkpoint : str or path-like, default=None
        A folder on the client's machine. The run is saved there as it goes, and a later fit with
        the same data and settings takes it up. One with others is refused.
    n_jobs : int, default=None
        Most threads on the client. Workers use their own.

    The other parameters, and the attributes, are those of TabularClassifier.
    """

    _ordinary = TabularClassifier

    def predict(self, X: Any) -> Any:
        """The most probable class for each row: a lazy Dask array, if X is a Dask collection."""
        check_is_fitted(self)
        labels = self._model.target.decide(np.zeros((0, len(self.classes_))), None)  # type: ignore[attr-defined]
        return self._predicted("predict", X, labels.shape[1:], labels.dtype)

    def predict_proba(self, X: Any) -> Any:
        """Probabilities in the order of `classes_`: a lazy array, if X is a Dask collection."""
        check_is_fitted(self)
        return self._predicted("predict_proba", X, (len(self.classes_),), np.float64)


@_with_ordinary_parameters
class DaskTabularRegressor(_OnCluster, TabularRegressor):
    """TabularRegressor, trained on a Dask cluster from Dask frames or arrays.

    Parameters
    ----------
    client, checkpoint, n_jobs
        As for DaskTabularClassifier.

    The other parameters, and the attributes, are those of TabularRegressor.
    """

    _ordinary = TabularRegressor

    def predict(self, X: Any) -> Any:
        """A prediction, or a row of them, for each row: a lazy Dask array, if X is a collection."""
        check_is_fitted(self)
        targets = self._model.target.n_outputs
        return self._predicted("predict", X, (targets,) if targets > 1 else (), np.float64)
