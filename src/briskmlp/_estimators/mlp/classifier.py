"""MLPClassifier."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from scipy.special import log_expit, log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import is_multilabel, type_of_target, unique_labels
from sklearn.utils.validation import column_or_1d

from ..._arrays import Array
from ..._errors import InputError
from ..._model.losses import CLASSIFICATION_LOSSES
from ..._network.architecture import Objective
from ..._training.class_weights import weigh_classes
from .base import BaseMLP, has_stochastic_solver
from .diagnosis import warn_if_accuracy_is_flat
from .documentation import with_shared_docs
from .examples import Examples
from .parameters import CONSTRAINTS

_FROM_PARTIAL_FIT = "partial_fit"  # stands for classes=None there, where a subset is allowed


@with_shared_docs
class MLPClassifier(ClassifierMixin, BaseMLP):
    """A multi-layer perceptron for classes, with the interface and results of scikit-learn's.

    y may hold two classes, several, or a 0/1 column for each of several labels.

    Parameters
    ----------
    {parameters}
    loss : str, default="log_loss"
        "log_loss" (cross-entropy) or "squared_error" (half the squared distance).
    output_activation : str, default="auto"
        "logistic" or "softmax". "auto" is softmax for three or more classes, else logistic.
    class_weight : dict or "balanced", default=None
        Multiplies each row's weight. "balanced" gives every class the same total.

    Attributes
    ----------
    classes_ : ndarray
    {attributes}
    """

    _tabular_twin = "briskmlp.TabularClassifier"
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CONSTRAINTS,
        "loss": [StrOptions(set(CLASSIFICATION_LOSSES))],
        "output_activation": [StrOptions({"auto", "logistic", "softmax"})],
        "class_weight": [None, dict, StrOptions({"balanced"})],
    }
    _label_form = "column"  # or, for several labels a row, "dense" or "sparse"
    classes_: Array

    def __init__(
        self,
        hidden_layer_sizes: ArrayLike = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: int | np.random.RandomState | None = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int | float = 10,
        max_fun: int = 15000,
        loss: str = "log_loss",
        output_activation: str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        dropout: float = 0.0,
        weight_decay: float = 0.0,
        scoring: str | Callable[..., float] | None = None,
        callback: Callable[[Any], bool | None] | None = None,
        n_jobs: int | None = None,
        precision: str = "float32",
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @available_if(has_stochastic_solver)
    def partial_fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Train for one epoch, keeping the optimiser's state between calls.

        `classes` lists every class there will be. The first call needs it.
        """
        if classes is None and not hasattr(self, "classes_"):
            raise InputError("classes must be passed on the first call to partial_fit.")
        if self.class_weight == "balanced":
            raise InputError(
                "class_weight='balanced' needs all rows at once. For partial_fit, give a dict."
            )
        return self._partial_fit(
            X, y, sample_weight, _FROM_PARTIAL_FIT if classes is None else classes
        )

    def predict(self, X: Any) -> Any:
        """The most probable class for each row; for several labels, 1 where p ≥ 0.5."""
        # Among several classes z decides as g does, and it cannot saturate into a tie.
        picks_largest = self._label_form == "column" and getattr(self, "n_outputs_", 1) > 1
        decisions = self._decide(self._outputs(X, raw=picks_largest))
        if self._label_form == "column":
            return self.classes_[decisions]
        labels = decisions.astype(int)
        return scipy.sparse.csr_matrix(labels) if self._label_form == "sparse" else labels

    def predict_proba(self, X: Any) -> Array:
        """Probabilities of shape (n_samples, n_classes), in the order of `classes_`."""
        if self._has_sigmoid_for_each_class():  # normalised from z, as all of g may round to 0
            return np.exp(self.predict_log_proba(X))
        g = self._outputs(X)
        if len(self.classes_) == 1:
            return np.ones_like(g)
        return np.concatenate([1 - g, g], axis=1) if self.n_outputs_ == 1 else g

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, from the logits, so finite on extreme rows too."""
        z = self._outputs(X, raw=True)
        if len(self.classes_) == 1:
            return np.zeros_like(z)
        if self.out_activation_ == "softmax":
            return log_softmax(z, axis=1)
        if self.n_outputs_ == 1:
            return log_expit(np.concatenate([-z, z], axis=1))
        if self._has_sigmoid_for_each_class():
            return log_softmax(log_expit(z), axis=1)
        # Near 1, it is the log of the very probability, so that the two agree in ties and digits.
        return np.where(z > 0, np.log(np.maximum(self._outputs(X), 0.5)), log_expit(z))

    def _has_sigmoid_for_each_class(self) -> bool:
        several = self._label_form == "column" and getattr(self, "n_outputs_", 1) > 1
        return several and self.out_activation_ == "logistic"

    def _decide(self, g: Array) -> Array:
        """The predicted class numbers, or booleans for several labels."""
        if self._label_form != "column":
            return g >= 0.5
        if self.n_outputs_ > 1:
            return g.argmax(axis=1)
        return (g[:, 0] >= (0.5 if len(self.classes_) > 1 else math.inf)).astype(np.intp)

    def _is_binary(self) -> bool:
        return self._label_form == "column" and len(self.classes_) <= 2

    def _check_pair(self, X: Any, y: Any, dtype: Any, reset: bool) -> tuple[Any, Any]:
        matrix, y = super()._check_pair(X, y, dtype, reset)
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(y.toarray() if scipy.sparse.issparse(y) else y, warn=True)
        if y.ndim == 2 and not is_multilabel(y):
            raise InputError(
                f"Unknown label type: {type_of_target(y)}. Give y one column of classes, "
                "or a 0/1 column for each label."
            )
        return matrix, y

    def _learn_targets(self, y: Any, present: Array | None, continues: bool, classes: Any) -> None:
        form = "column" if y.ndim == 1 else "sparse" if scipy.sparse.issparse(y) else "dense"
        incremental = classes is not None
        if form != "column":
            found = np.arange(y.shape[1])
        elif not incremental:
            found = _distinct_labels(y if present is None else y[present])
        elif classes is _FROM_PARTIAL_FIT or (continues and self._has_classes(classes)):
            found = self.classes_  # `_encode_targets` refuses any other label
        else:
            found = _distinct_labels(np.asarray(classes))
        if continues and hasattr(self, "classes_"):
            if (form == "column") != (self._label_form == "column"):
                raise InputError(
                    "y must keep its form: one column, or a 0/1 column for each label."
                )
            if classes is not _FROM_PARTIAL_FIT:
                self._check_same_classes(found, incremental)
        else:
            self.classes_ = found
        self._label_form = form
        chosen = self._choose_outputs()
        if continues and chosen != (self.n_outputs_, self.out_activation_):
            raise InputError(
                f"output_activation={self.output_activation!r} does not suit the fitted "
                f"{self.out_activation_} outputs. Set it back, or fit with warm_start=False."
            )
        self.n_outputs_, self.out_activation_ = chosen

    def _has_classes(self, classes: Any) -> bool:
        return hasattr(self, "classes_") and np.asarray(classes).tolist() == self.classes_.tolist()

    def _check_same_classes(self, found: Array, incremental: bool) -> None:
        if found is self.classes_ or self._has_classes(found):
            return
        if incremental:
            raise InputError(
                f"classes={found} is not the same as on last call to partial_fit: {self.classes_}."
            )
        raise InputError(
            "warm_start can only be used where `y` has the same classes as in the previous call "
            f"to fit. Previously got {self.classes_}, `y` has {found}"
        )

    def _choose_outputs(self) -> tuple[int, str]:
        count, wanted = len(self.classes_), self.output_activation
        if self._label_form != "column":
            if wanted == "softmax":
                raise InputError(
                    "output_activation='softmax' picks one class, but y has several labels a row."
                )
            return count, "logistic"
        if count == 1 or (count == 2 and wanted != "softmax"):
            return 1, "logistic"
        return count, "softmax" if wanted == "auto" else wanted

    def _encode_targets(self, y: Any, present: Array | None) -> Array:
        if y.ndim != (1 if self._label_form == "column" else 2):
            raise InputError(f"y has the shape {y.shape}, which is not the form of earlier labels.")
        if y.ndim == 2:
            if y.shape[1] != self.n_outputs_:
                raise InputError(f"y has {y.shape[1]} labels, but the model has {self.n_outputs_}.")
            return (y.toarray() if scipy.sparse.issparse(y) else y) != 0
        try:
            labels = self.classes_[:-1].searchsorted(y)
            unknown = self.classes_[labels] != y
        except TypeError:
            labels, unknown = np.zeros(len(y), np.intp), np.ones(len(y), bool)
        if np.count_nonzero(unknown if present is None else unknown & present):
            raise InputError(
                "`y` has classes not in `self.classes_`. "
                f"`self.classes_` has {self.classes_}. 'y' has {_distinct_labels(y)}."
            )
        return labels

    def _class_weights(self, targets: Array, weights: Array | None, training: bool) -> Array | None:
        if self.class_weight is None:
            return None
        if self._label_form != "column":
            raise InputError(
                "class_weight needs one class for each row; use sample_weight instead."
            )
        if training:
            self._weight_of_class = weigh_classes(
                self.class_weight, self.classes_, targets, weights
            )
        return None if self._weight_of_class is None else self._weight_of_class[targets]

    def _objective(self, dtype: np.dtype[Any]) -> Objective:
        # scikit-learn reports the loss of probabilities clipped to [eps, 1 - eps].
        return Objective(self.loss, penalty=self.alpha, ceiling=-math.log(np.finfo(dtype).eps))

    def _default_score(self, outputs: Array, y: Array, weights: Array | None) -> float:
        correct = (self._decide(outputs).reshape(len(y), -1) == y).all(axis=1)
        return float(np.average(correct, weights=weights))

    def _warn_about_data(self, examples: Examples) -> None:
        watches_accuracy = self.early_stopping and self.scoring is None and self.solver != "lbfgs"
        if watches_accuracy and self._label_form == "column":
            warn_if_accuracy_is_flat(examples)


def _distinct_labels(y: Array) -> Array:
    try:
        distinct = np.unique(y)
    except TypeError:
        raise InputError("Unknown label type: y mixes strings with other values.") from None
    if distinct.dtype.kind in "iubU":
        return distinct
    if distinct.dtype.kind == "f" and (fractions := distinct[distinct != distinct.round()]).size:
        raise InputError(
            f"Unknown label type: continuous. y holds fractions such as {fractions[0]:g}, which "
            "are not classes; to predict numbers, use MLPRegressor."
        )
    # Repeating keeps scikit-learn from warning that so many classes look like numbers.
    return unique_labels(np.repeat(distinct, 3))
