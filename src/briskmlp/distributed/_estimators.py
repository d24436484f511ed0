"""DaskTabularClassifier and DaskTabularRegressor."""

import os
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import dask
import dask.array
import numpy as np
from distributed import Client, default_client
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted

from .._arrays import Array
from .._errors import InputError
from .._estimators.checks import all_or_nothing
from .._estimators.tabular.base import BaseTabular
from .._estimators.tabular.classifier import TabularClassifier
from .._estimators.tabular.columns import Selection
from .._estimators.tabular.in_parts import Examples, FitInParts, group_numbers
from .._estimators.tabular.regressor import TabularRegressor
from .._kernels.compiling import working_time
from .._model.target import target_array
from .._table.columns import Column
from .._table.conversion import require_columns, typed_frame
from .._table.frames import has_names
from .._table.sampling import Sample, sampling_rate
from .._table.series import from_numpy
from .._training.sharded.learner import added
from ._cluster import workers_of
from ._collections import aligned_parts, row_blocks

_OWN_CONSTRAINTS: dict[str, list[Any]] = {
    "client": [None, Client],
    "checkpoint": [None, str, os.PathLike],
}


class _OnCluster(BaseTabular):
    _ordinary: ClassVar[type[BaseTabular]]
    client: Client | None
    checkpoint: str | os.PathLike[str] | None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        X_val: Any = None,
        y_val: Any = None,
        *,
        sample_weight_val: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Train on the cluster. Only samples of bounded size come to the client.

        After Ctrl-C the estimator holds the best model so far, and KeyboardInterrupt is raised.

        Parameters
        ----------
        X : Dask frame, or Dask array of shape (n_samples, n_features)
            Partitions may be of any size, empty or sorted.
        y, sample_weight, groups : Dask series, frame or array, or array-like
            As for the ordinary estimator. Rows are matched to those of X by position.
        X_val, y_val, sample_weight_val : default=None
            As for the ordinary estimator. They are brought to the client, so keep them small.

        Returns
        -------
        self : object
        """
        with all_or_nothing(self):
            started, fitting = working_time(), FitInParts(self, self.checkpoint)
            if not dask.is_dask_collection(X):
                raise InputError(
                    f"X must be a Dask frame or array, not {type(X).__name__}. Convert it with "
                    f"dask.dataframe.from_pandas, or use {self._ordinary.__name__}."
                )
            if y is None:
                target_array(y)  # raises
            client = self._connected_client()
            beside = {"y": y, "sample_weight": sample_weight, "groups": groups}
            parts = aligned_parts(client, X, beside).map(partial(_checked, self._twin()))
            size = parts.reduce(_size, added)
            if size is None:
                raise InputError("X has no rows, or all have the weight zero.")
            rate = sampling_rate(*size.tolist())
            sample = parts.reduce(partial(_sample, rate, fitting.seed), Sample.merged)
            assert sample is not None
            columns = self._infer_columns(sample.frame)
            self._remember_columns(columns, has_names(X._meta))
            validation = X_val, y_val, sample_weight_val
            validation = tuple(_in_memory(client, value) for value in validation)  # type: ignore[assignment]
            parts = parts.map(partial(_typed, columns))
            del sample
            fitting.run(parts, columns, rate, started, validation)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or R² for regression. Predictions and targets are brought to the client."""
        values = y, self.predict(X), sample_weight
        truth, predicted, weights = (_in_memory(self.client, value) for value in values)
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(truth, predicted, sample_weight=weights))

    def to_local(self) -> Any:
        """The fitted model as the ordinary estimator, whose pickle needs no Dask."""
        check_is_fitted(self)
        local = self._twin()
        local.__dict__.update({k: v for k, v in vars(self).items() if k not in _OWN_CONSTRAINTS})
        return local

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
        workers_of(client)
        return client

    def _predicted(self, method: str, X: Any, width: tuple[int, ...], dtype: Any) -> Any:
        """A lazy array for a Dask collection; for anything else, what the ordinary method gives."""
        local = self.to_local()
        if not dask.is_dask_collection(X):
            return getattr(local, method)(X)
        if has_names(X._meta) and hasattr(self, "feature_names_in_"):
            require_columns([str(name) for name in X.columns], self.columns_)
        local.n_jobs = 1  # Dask runs partitions side by side
        model = dask.delayed(local, traverse=False)
        empty, blocks = np.empty((0, *width), dtype), row_blocks(X)
        lengths = X.chunks[0] if isinstance(X, dask.array.Array) else [np.nan] * len(blocks)
        pieces = [
            dask.array.from_delayed(
                dask.delayed(_predict)(model, method, block, empty), (rows, *width), meta=empty
            )
            for block, rows in zip(blocks, lengths, strict=True)
        ]
        return dask.array.concatenate(pieces)

    def __getstate__(self) -> dict[str, Any]:
        """A connection cannot be pickled."""
        return super().__getstate__() | {"client": None}

    def __sklearn_clone__(self) -> Self:
        parameters = self.get_params(deep=False)
        client = parameters.pop("client")
        return type(self)(client=client, **clone(parameters, safe=False))


def _checked(estimator: BaseTabular, position: int, fields: tuple[Any, ...]) -> Examples | None:
    """The partition's rows, not yet typed."""
    X, y, weights, groups = fields
    if not len(X) or (weights is not None and not np.asarray(weights).any()):
        return None
    try:
        frame, y, weights, present = estimator._present_rows(X, y, weights, "")
        if groups is not None:
            groups = group_numbers(from_numpy("groups", target_array(groups, "groups")))[present]
    except InputError as error:
        raise InputError(f"In partition {position}: {error}") from None
    return Examples(frame, y, weights, groups)


def _size(position: int, part: Examples) -> Array:
    return np.array([part.frame.height, part.frame.estimated_size()], np.int64)


def _sample(rate: float, seed: int, position: int, part: Examples) -> Sample:
    return Sample.of(part.frame, rate, np.random.default_rng([seed, position, 1]))


def _typed(columns: tuple[Column, ...], position: int, part: Examples) -> Examples:
    try:
        return replace(part, frame=typed_frame(part.frame, columns))
    except InputError as error:
        raise InputError(f"In partition {position}: {error}") from None


def _in_memory(client: Client | None, value: Any) -> Any:
    return value.compute(scheduler=client) if dask.is_dask_collection(value) else value


def _predict(model: BaseTabular, method: str, block: Any, empty: Array) -> Array:
    return getattr(model, method)(block) if len(block) else empty


class DaskTabularClassifier(_OnCluster, TabularClassifier):
    """TabularClassifier, trained on a Dask cluster from Dask frames or arrays.

    The fitted model is an ordinary one: `save` and `to_onnx` take it, and `to_local` gives it as
    a TabularClassifier. It depends on the partitions and on the number of workers.

    Parameters
    ----------
    client : distributed.Client, default=None
        None takes the current client. A pickle leaves it out.
    checkpoint : str or path-like, default=None
        A folder on the client's machine. The run is saved there as it goes, and a later fit with
        the same data and settings takes it up. One with others is refused.
    n_jobs : int, default=None
        Most threads on the client. Workers use their own.
    preset, time_limit, class_weight, categorical, numeric, ignore, random_state, verbose
        As for TabularClassifier, whose attributes it also has.
    """

    _ordinary = TabularClassifier
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **TabularClassifier._parameter_constraints,
        **_OWN_CONSTRAINTS,
    }

    def __init__(
        self,
        preset: str = "default",
        *,
        client: Client | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        time_limit: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        categorical: Selection = None,
        numeric: Selection = None,
        ignore: Selection = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool | int = False,
    ) -> None:
        self.client = client
        self.checkpoint = checkpoint
        super().__init__(
            preset,
            time_limit=time_limit,
            class_weight=class_weight,
            categorical=categorical,
            numeric=numeric,
            ignore=ignore,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )

    def predict(self, X: Any) -> Any:
        """The most probable class for each row: a lazy Dask array, if X is a Dask collection."""
        check_is_fitted(self)
        return self._predicted("predict", X, (), self.classes_.dtype)

    def predict_proba(self, X: Any) -> Any:
        """Probabilities in the order of `classes_`: a lazy array, if X is a Dask collection."""
        check_is_fitted(self)
        return self._predicted("predict_proba", X, (len(self.classes_),), np.float64)


class DaskTabularRegressor(_OnCluster, TabularRegressor):
    """TabularRegressor, trained on a Dask cluster from Dask frames or arrays.

    Parameters
    ----------
    client, checkpoint, n_jobs
        As for DaskTabularClassifier.
    preset, time_limit, clip, categorical, numeric, ignore, random_state, verbose
        As for TabularRegressor, whose attributes it also has.
    """

    _ordinary = TabularRegressor
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **TabularRegressor._parameter_constraints,
        **_OWN_CONSTRAINTS,
    }

    def __init__(
        self,
        preset: str = "default",
        *,
        client: Client | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        time_limit: float | None = None,
        clip: bool = True,
        categorical: Selection = None,
        numeric: Selection = None,
        ignore: Selection = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool | int = False,
    ) -> None:
        self.client = client
        self.checkpoint = checkpoint
        super().__init__(
            preset,
            time_limit=time_limit,
            clip=clip,
            categorical=categorical,
            numeric=numeric,
            ignore=ignore,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )

    def predict(self, X: Any) -> Any:
        """A prediction, or a row of them, for each row: a lazy Dask array, if X is a collection."""
        check_is_fitted(self)
        targets = self._model.target.n_outputs
        return self._predicted("predict", X, (targets,) if targets > 1 else (), np.float64)
