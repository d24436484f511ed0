"""What MLPClassifier and MLPRegressor share: the course of a fit."""

import functools
from abc import ABCMeta, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from sklearn.utils import Tags
from sklearn.utils._param_validation import InvalidParameterError
from sklearn.utils.validation import validate_data

from ..._arrays import Array
from ..._engine.memory import COPIES, check_fits_in_memory
from ..._engine.rows import Matrix, Rows
from ..._errors import InputError
from ..._network.architecture import Architecture, Network, Objective, glorot
from ..._training.lbfgs import LBFGS_COPIES
from ..checks import all_or_nothing, checked_weights, combine_weights, is_finite
from .examples import Examples, split_off_validation
from .fitted import FLOATS, FittedMLP, is_float32
from .full_batch import run_lbfgs
from .parameters import check_solver_conflicts, hidden_widths
from .progress import CallCache
from .stochastic import StochasticRun


def has_stochastic_solver(estimator: Any) -> bool:
    if estimator.solver == "lbfgs":
        raise AttributeError("partial_fit needs solver='adam' or 'sgd'; 'lbfgs' is not stochastic.")
    return True


def _is_plain_column(y: Any, rows: int) -> bool:
    """Whether scikit-learn's checks would let y through as it is."""
    is_array = type(y) is np.ndarray or hasattr(y, "iloc")
    if not (is_array and y.shape == (rows,) and isinstance(y.dtype, np.dtype)):
        return False
    return y.dtype.kind in "iubU" or (y.dtype.kind == "f" and is_finite(np.asarray(y)))


class BaseMLP(FittedMLP, metaclass=ABCMeta):
    _tabular_twin: ClassVar[str]

    def _keep_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments under their own names, as scikit-learn requires."""
        for name, value in arguments.items():
            if name not in ("self", "__class__"):
                setattr(self, name, value)

    @classmethod
    @functools.cache  # or every clone, get_params and set_params inspects the constructor
    def _get_param_names(cls) -> list[str]:
        return super()._get_param_names()

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        state.pop("_call_cache", None)
        return state

    @abstractmethod
    def _learn_targets(self, y: Any, present: Array | None, continues: bool, classes: Any) -> None:
        """Set `n_outputs_` and `out_activation_`, or check that y agrees with them."""

    @abstractmethod
    def _encode_targets(self, y: Any, present: Array | None) -> Array:
        """The targets as the kernels take them: (rows, outputs), or (rows,) class numbers."""

    @abstractmethod
    def _objective(self, dtype: np.dtype[Any]) -> Objective: ...

    @abstractmethod
    def _default_score(self, outputs: Array, y: Array, weights: Array | None) -> float: ...

    @abstractmethod
    def _warn_about_data(self, examples: Examples) -> None: ...

    def _loss_scale(self) -> float:
        """The reported data loss over the one whose gradient is followed."""
        return 1.0

    def _class_weights(self, targets: Array, weights: Array | None, training: bool) -> Array | None:
        return None

    def _is_binary(self) -> bool:
        return False

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: ArrayLike | None = None,
    ) -> Self:
        """Train the network.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            float32 is trained in float32, anything else in float64.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        sample_weight : array-like of shape (n_samples,), default=None
            Not negative. Rows of weight 0 count as absent.
        X_val, y_val, sample_weight_val : default=None
            A validation set, scored after each epoch. With `early_stopping=True` it decides
            when to stop, and no rows are split off X.

        Returns
        -------
        self : object
        """
        with all_or_nothing(self):
            self._validate_params()
            if (X_val is None) != (y_val is None) or (
                X_val is None and sample_weight_val is not None
            ):
                raise InputError(
                    "Pass X_val and y_val together, or neither and no weights for them."
                )
            check_solver_conflicts(self, X_val is not None)
            self.__dict__.pop("_call_cache", None)
            continues = self.warm_start and hasattr(self, "coefs_")
            network, training, rng = self._prepare(X, y, sample_weight, continues, None)
            self._warn_about_data(training)
            if self.solver == "lbfgs":
                run_lbfgs(self, network, training)
                return self
            fingerprint, validation = training.fingerprint(), None
            if X_val is not None:
                validation = self._validation_set(X_val, y_val, sample_weight_val, training)
                if self.early_stopping:
                    fingerprint = validation.fingerprint(fingerprint)
            elif self.early_stopping:
                training, validation = split_off_validation(
                    training, self.validation_fraction, self._is_binary(), rng
                )
            StochasticRun(self, network, training, validation, rng, False, fingerprint).run()
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> Self:
        with all_or_nothing(self):
            cache = self.__dict__.pop("_call_cache", None) or CallCache()
            cache.validate_parameters(self)
            if self.early_stopping:
                raise InputError("partial_fit does not support early_stopping=True")
            continues = hasattr(self, "coefs_")
            network, training, rng = self._prepare(X, y, sample_weight, continues, classes, cache)
            StochasticRun(self, network, training, None, rng, True, None, cache).run()
            self._call_cache = cache
        return self

    def _prepare(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        continues: bool,
        classes: Any,
        cache: CallCache | None = None,
    ) -> tuple[Network, Examples, np.random.RandomState]:
        hidden = hidden_widths(self.hidden_layer_sizes)
        if not continues:
            self._forget()
        dtype = self._weights_dtype() if continues else None
        if self.precision == "bfloat16":
            dtype = np.dtype(np.float32)
        matrix, y = self._check_pair(X, y, dtype, reset=not continues)
        weights = checked_weights(sample_weight, matrix.shape[0])
        present = None if weights is None or weights.all() else weights > 0
        self._learn_targets(y, present, continues, classes)
        examples = self._examples(X, matrix, y, weights, training=True)
        rng = (cache or CallCache()).random_state(self.random_state)
        widths = (matrix.shape[1], *hidden, self.n_outputs_)
        if not continues:
            architecture = Architecture(widths, self.activation, self.out_activation_)
            copies = COPIES + (LBFGS_COPIES if self.solver == "lbfgs" else 0)
            check_fits_in_memory(
                [architecture], matrix.dtype.itemsize, copies, InvalidParameterError
            )
            return glorot(architecture, rng, matrix.dtype), examples, rng
        network = self._network(matrix.dtype)
        if network.architecture.widths != widths:
            raise InputError(
                f"hidden_layer_sizes is {hidden}, but coefs_ has hidden layers of "
                f"{network.architecture.widths[1:-1]}. Set it back, or fit with warm_start=False."
            )
        return network, examples, rng

    def _forget(self) -> None:
        learned = [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]
        for name in (*learned, "_optimizer"):
            self.__dict__.pop(name, None)

    def _check_pair(self, X: Any, y: Any, dtype: Any, reset: bool) -> tuple[Matrix, Any]:
        if reset and type(X) is np.ndarray and X.ndim == 2:
            self.n_features_in_, dtype = X.shape[1], dtype or FLOATS[is_float32(X)]
        plain = self._plain_features(X)
        if plain is not None and plain.dtype == dtype and _is_plain_column(y, len(plain)):
            return np.ascontiguousarray(plain), np.asarray(y)
        # Converting once, straight to C order, keeps the cost at one copy of X.
        order = None if scipy.sparse.issparse(X) else "C"
        dtypes = dtype or (np.float32 if is_float32(X) else FLOATS)
        return validate_data(
            self,
            X,
            y,
            reset=reset,
            accept_sparse="csr",
            dtype=dtypes,
            order=order,
            multi_output=True,
        )

    def _examples(
        self, X: Any, matrix: Matrix, y: Any, sample_weight: Array | None, training: bool
    ) -> Examples:
        present = None if sample_weight is None else sample_weight > 0
        targets = self._encode_targets(y, present)
        weights = combine_weights(
            sample_weight, self._class_weights(targets, sample_weight, training)
        )
        chosen = np.arange(len(targets)) if weights is None else np.flatnonzero(weights)
        if not len(chosen):
            raise InputError("With class_weight and sample_weight together, every weight is zero.")
        rows = Rows.of(matrix, targets, weights, dtype=matrix.dtype)
        given = X if hasattr(X, "columns") else matrix
        return Examples(matrix, rows, chosen, (given, y), sample_weight)

    def _validation_set(self, X: Any, y: Any, weights: Any, training: Examples) -> Examples:
        try:
            matrix, y = self._check_pair(X, y, training.matrix.dtype, reset=False)
            if training.rows.is_sparse != scipy.sparse.issparse(matrix):
                if not training.rows.is_sparse:
                    raise InputError("it is sparse and X is dense; give both in the same form.")
                matrix = scipy.sparse.csr_array(matrix)
            weights = checked_weights(weights, matrix.shape[0], "sample_weight_val")
            return self._examples(X, matrix, y, weights, training=False)
        except ValueError as error:
            raise InputError(f"The validation set (X_val, y_val) cannot be used: {error}") from None
