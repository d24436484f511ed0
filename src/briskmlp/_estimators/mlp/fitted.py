"""A fitted drop-in: its public weights as a network, and the forward pass."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._arrays import Array
from ..._engine.prediction import apply_layer, hidden_layer, predict
from ..._engine.rows import Matrix, Rows, contiguous
from ..._errors import InputError
from ..._model.hidden_layer import require_hidden_layer
from ..._network.architecture import Network
from ..checks import is_finite

FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_FEW_ROWS = 8
_FEW_NUMBERS = 200_000
_FEW_MULTIPLICATIONS = 500_000


class FittedMLP(BaseEstimator):
    coefs_: list[Array]
    intercepts_: list[Array]
    n_outputs_: int
    out_activation_: str

    def _publish(self, network: Network) -> None:
        self.coefs_, self.intercepts_ = network.weights, network.biases
        self.n_layers_ = len(self.coefs_) + 1

    def _check_fitted(self) -> None:
        if not hasattr(self, "coefs_"):  # first, as scikit-learn's check builds the tags
            check_is_fitted(self, "coefs_")

    def _weights_dtype(self) -> np.dtype[Any]:
        return FLOATS[len(self.coefs_) > 0 and is_float32(self.coefs_[0])]

    def _layers(self) -> list[tuple[Array, Array]]:
        """`coefs_` and `intercepts_` as they are now, for the user may have changed them."""
        if not 0 < len(self.coefs_) == len(self.intercepts_):
            raise InputError(
                f"coefs_ has {len(self.coefs_)} layers and intercepts_ has {len(self.intercepts_)}."
            )
        layers, width = [], self.n_features_in_
        for index, (weights, biases) in enumerate(zip(self.coefs_, self.intercepts_, strict=True)):
            weights, biases = np.asarray(weights), np.asarray(biases)
            fan_out = self.n_outputs_ if index == len(self.coefs_) - 1 else biases.size
            if weights.shape != (width, fan_out) or biases.shape != (fan_out,):
                raise InputError(
                    f"coefs_[{index}] and intercepts_[{index}] have the shapes {weights.shape} and "
                    f"{biases.shape}, where {(width, fan_out)} and {(fan_out,)} would fit."
                )
            layers.append((weights, biases))
            width = fan_out
        return layers

    def _network(self, dtype: Any = None) -> Network:
        """The fitted network as plain data."""
        self._check_fitted()
        dtype, layers = dtype or self._weights_dtype(), self._layers()
        weights = [weights.astype(dtype, copy=False) for weights, _ in layers]
        biases = [biases.astype(dtype, copy=False) for _, biases in layers]
        return Network.from_layers(weights, biases, self.activation, self.out_activation_)

    def _check_features(self, X: Any) -> Matrix:
        self._check_fitted()
        if (plain := self._plain_features(X)) is not None:
            return plain
        return validate_data(self, X, reset=False, accept_sparse="csr")

    def _plain_features(self, X: Any) -> Array | None:
        """X as an array, if it is small and plainly valid. scikit-learn's checks are far slower."""
        names, plain = getattr(self, "feature_names_in_", None), None
        if names is None and type(X) is np.ndarray:
            plain = X
        elif names is None and type(X) is list and len(X) == 1 and type(X[0]) is list:
            plain = np.array(X) if all(type(value) is float for value in X[0]) else None
        elif names is not None and hasattr(X, "iloc") and X.ndim == 2 and X.size <= _FEW_NUMBERS:
            plain = X.to_numpy() if X.columns.tolist() == names.tolist() else None
        is_valid = (
            plain is not None
            and plain.ndim == 2
            and 0 < plain.size <= _FEW_NUMBERS
            and plain.shape[1] == getattr(self, "n_features_in_", None)
            and plain.dtype in FLOATS
            and is_finite(plain)
        )
        return plain if is_valid else None

    def _prediction_dtype(self, x: Matrix) -> np.dtype[Any]:
        return self._weights_dtype() if is_float32(x) else FLOATS[0]

    def _outputs(self, X: Any, raw: bool = False) -> Array:
        """The outputs g, or z if `raw`, as (rows, outputs)."""
        x = self._check_features(X)
        dtype, layers, rows = self._prediction_dtype(x), self._layers(), x.shape[0]
        few = rows <= _FEW_ROWS or rows * sum(w.size for w, _ in layers) <= _FEW_MULTIPLICATIONS
        if not few:
            return predict(self._network(dtype), x, raw=raw, n_jobs=self.n_jobs)
        if not isinstance(x, np.ndarray):
            x, layers[0] = _stored_columns(x, *layers[0])
        h = contiguous(x, dtype)
        for weights, biases in layers[:-1]:
            h = apply_layer(h, weights, biases, self.activation, False)
        return apply_layer(h, *layers[-1], "identity" if raw else self.out_activation_, True)

    def hidden_activations(self, X: Any) -> list[Array]:
        """What each hidden layer makes of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        activations : list of ndarray of shape (n_samples, n_units)
            One array for each hidden layer, first to last.
        """
        h = self._check_features(X)
        network, activations = self._network(self._prediction_dtype(h)), []
        for weights, biases in zip(network.weights[:-1], network.biases[:-1], strict=True):
            h = hidden_layer(h, weights, biases, self.activation, self.n_jobs)
            activations.append(h)
        return activations

    def embed(self, X: Any) -> Array:
        """Each row's values in the last hidden layer, for clustering, search and plots.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        embedding : ndarray of shape (n_samples, n_units)
        """
        activations = self.hidden_activations(X)
        require_hidden_layer(len(self.coefs_))
        return activations[-1]


def is_float32(array: Any) -> bool:
    """Whether an array is float32, in either byte order."""
    return getattr(getattr(array, "dtype", None), "char", "") == "f"


def _stored_columns(x: Matrix, weights: Array, biases: Array) -> tuple[Array, tuple[Array, Array]]:
    """A few sparse rows as a small dense matrix of the columns they use, and those weights."""
    rows = Rows.of(x, dtype=np.float64)
    used, positions = np.unique(rows.x_columns, return_inverse=True)
    dense = np.zeros((len(rows), len(used)))
    np.add.at(
        dense, (np.repeat(np.arange(len(rows)), np.diff(rows.x_starts)), positions), rows.x[0]
    )
    return dense, (weights[used], biases)
