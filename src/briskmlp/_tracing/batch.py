"""The network and the batch to trace, from an estimator in any state and rows in any form."""

import copy
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import is_classifier

from .._arrays import Array
from .._errors import InputError
from .._estimators.mlp.base import BaseMLP
from .._estimators.mlp.examples import Examples
from .._estimators.mlp.parameters import check_solver_conflicts
from .._network import reference
from .._network.architecture import Network, Objective, Parameters
from .._network.reference_losses import FORMULAS, Formula, loss_and_delta
from .weights import Weights

_FITTED = ("coefs_", "n_features_in_", "n_outputs_", "out_activation_")
_MOST_DENSE_NUMBERS = 200_000_000


@dataclass(frozen=True)
class Batch:
    """A network with its objective and rows, in float64, sharing nothing with the user's model."""

    estimator: Any  # a private copy
    examples: Examples
    rng: np.random.RandomState  # where a fit would leave it after drawing the weights
    network: Network
    objective: Objective  # as the estimator follows it, with squared losses halved
    x: Array
    y: Array  # (rows, outputs)
    row_weights: Array

    @property
    def formula(self) -> Formula:
        return FORMULAS[self.objective.loss, self.network.architecture.output]

    def forward(self, masks: list[Array] | None = None) -> tuple[reference.Forward, Array, Array]:
        """The forward pass, and each example's J and δ in the textbook's form."""
        output = self.network.architecture.output
        with np.errstate(over="ignore", invalid="ignore"):
            passed = reference.forward(self.network, self.x, masks)
            losses, delta = loss_and_delta(self.objective, output, passed.z, self.y)
        return passed, self.formula.scale * losses, self.formula.scale * delta

    def value_and_gradients(
        self, penalised: bool, masks: list[Array] | None = None
    ) -> tuple[float, Parameters]:
        """The mean loss, with or without the L2 penalty, in the textbook's form."""
        objective = self.objective if penalised else replace(self.objective, penalty=0.0)
        with np.errstate(over="ignore", invalid="ignore"):
            value, gradients = reference.objective_and_gradients(
                self.network, objective, self.x, self.y, self.row_weights, masks
            )
        if not np.isfinite(value):
            raise InputError("The loss overflows at these weights. Scale the data or them down.")
        scale = self.formula.scale
        return scale * value, {name: scale * array for name, array in gradients.items()}


def _chosen_weights(
    model: Any, weights: Any = None, coefs: Any = None, intercepts: Any = None
) -> Weights | None:
    """The weights given as arguments, else the model's own, else None."""
    if weights is not None and (coefs is not None or intercepts is not None):
        raise InputError("Give either weights=, or coefs= and intercepts=, but not both.")
    if weights is not None:
        chosen = Weights.from_names(weights, "weights")
    elif coefs is not None or intercepts is not None:
        chosen = Weights.from_lists(coefs, intercepts, ("coefs", "intercepts"))
    elif hasattr(model, "coefs_") or hasattr(model, "intercepts_"):
        names = ("coefs_", "intercepts_")
        own_coefs, own_intercepts = (getattr(model, name, None) for name in names)
        chosen = Weights.from_lists(own_coefs, own_intercepts, names)
    else:
        return None
    chosen.check_usable()
    return chosen


def prepare(
    model: Any, X: Any, y: Any, sample_weight: Any = None, classes: Any = None, **start: Any
) -> Batch:
    """Run the estimator's checks and encoding on a copy. `start` holds any weights given."""
    weights = _chosen_weights(model, **start)
    twin = _private_copy(model)
    needed = (*_FITTED, "classes_") if is_classifier(twin) else _FITTED
    fitted = all(hasattr(twin, name) for name in needed)
    X, y = _as_rows(X, y, weights)
    if weights is not None:
        twin.hidden_layer_sizes = weights.widths[1:-1]
        twin.coefs_, twin.intercepts_ = weights.coefs, weights.intercepts
    if is_classifier(twin):
        y, classes = _settle_classes(twin, y, classes, weights, fitted)
    network, examples, rng = twin._prepare(X, y, sample_weight, fitted, classes)
    architecture = network.architecture
    if weights is None:
        weights = Weights.from_parameters(network.parameters)
    elif weights.widths != architecture.widths:
        raise InputError(
            f"The weights have {weights.widths[0]} inputs and {weights.widths[-1]} outputs, but X "
            f"and y need {architecture.widths[0]} and {architecture.widths[-1]}."
        )
    network = Network.from_layers(
        weights.coefs, weights.intercepts, architecture.activation, architecture.output
    )
    # The estimator caps the log loss that it reports, as scikit-learn does; the textbook does not.
    objective = replace(twin._objective(network.dtype), ceiling=math.inf)
    rows, outputs = examples.rows, architecture.widths[-1]
    targets = rows.y if rows.y.shape[1] == outputs else rows.y == np.arange(outputs)
    row_weights = rows.weights.copy() if len(rows.weights) else np.ones(len(rows))
    x = _dense(examples.matrix)
    return Batch(twin, examples, rng, network, objective, x, targets.astype(float), row_weights)


def _private_copy(model: Any) -> Any:
    if not isinstance(model, BaseMLP):
        kind = type(model)
        raise InputError(
            "The model must be a briskmlp.MLPClassifier or briskmlp.MLPRegressor, not "
            f"{kind.__module__.split('.')[0]}'s {kind.__name__}. For a pipeline, pass its last "
            "step and the transformed X."
        )
    twin: Any = copy.copy(model)
    twin.random_state = copy.deepcopy(twin.random_state)
    twin._validate_params()
    check_solver_conflicts(twin, has_validation_set=False)
    return twin


def _as_rows(X: Any, y: Any, weights: Weights | None) -> tuple[Any, Any]:
    """X and y as tables, where one example may be a flat x, and one feature a flat X."""
    if y is None or scipy.sparse.issparse(y):
        return X, y
    y = np.atleast_1d(y)
    if not scipy.sparse.issparse(X) and np.ndim(X) < 2:
        X = np.atleast_1d(X)
        is_column = weights.widths[0] == 1 if weights else len(X) == len(y)
        X = X[:, None] if is_column else X[None, :]
    if np.shape(X)[0] == 1 and y.ndim == 1:
        y = y[None, :]
    return X, y[:, 0] if y.shape[1:] == (1,) else y


def _settle_classes(
    twin: Any, y: Any, classes: Any, weights: Weights | None, fitted: bool
) -> tuple[Any, Any]:
    """y and every class, of which a few examples may show only some."""
    if hasattr(twin, "classes_"):
        twin.classes_ = np.asarray(twin.classes_)
        classes = twin.classes_ if classes is None else classes
    if fitted and twin.class_weight == "balanced" and hasattr(twin, "_weight_of_class"):
        twin.class_weight = dict(zip(twin.classes_.tolist(), twin._weight_of_class, strict=True))
    outputs = weights.widths[-1] if weights else None
    if twin.output_activation == "auto":  # then what was fitted, or set by hand, decides
        is_pair = outputs == 2 and np.ndim(y) == 1
        twin.output_activation = getattr(twin, "out_activation_", "softmax" if is_pair else "auto")
    if not isinstance(y, np.ndarray):
        return y, classes
    picks_one = twin._label_form == "column" if fitted else twin.output_activation == "softmax"
    if y.ndim == 2 and picks_one and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        classes = np.arange(y.shape[1]) if classes is None else np.asarray(classes)
        if len(classes) == y.shape[1]:  # one-of-Q targets
            y = classes[y.argmax(axis=1)]
    if classes is None and y.ndim == 1 and len(y):
        classes = _implied_classes(y, outputs)
    return y, classes


def _implied_classes(y: Array, outputs: int | None) -> Array | None:
    """The classes 0, 1, … of which y shows only some, or None if it shows them all."""
    found, count = set(y.tolist()), max(outputs or 2, 2)
    if len(found) >= count:
        return None
    if found <= set(range(count)):
        return np.arange(count).astype(y.dtype)
    raise InputError(
        f"y shows only the classes {list(found)}, and the model is not fitted. "
        "List all of them in classes=."
    )


def _dense(matrix: Any) -> Array:
    if not scipy.sparse.issparse(matrix):
        return np.array(matrix, np.float64)
    if math.prod(matrix.shape) > _MOST_DENSE_NUMBERS:
        raise InputError(
            f"X, of shape {matrix.shape}, is too large to record as dense rows. Pass fewer rows."
        )
    return matrix.toarray().astype(np.float64)
