"""The linear baseline's models: logistic, ridge, log-link and quantile regression."""

import warnings

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge, TweedieRegressor

from .._arrays import Array
from .._model.losses import RegressionLoss

_SMOOTHING_STAGES = 4


def fit_linear(
    task: int | RegressionLoss, x: Array, y: Array, weights: Array, penalty: float
) -> tuple[Array, Array]:
    """Fit slopes (features, outputs) and biases (outputs,) for a number of classes or a loss."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):  # a trial step may overflow
        warnings.simplefilter("ignore", ConvergenceWarning)  # separable classes never converge
        warnings.filterwarnings("ignore", "The number of unique classes")
        if not isinstance(task, RegressionLoss):
            return _fit_logistic(task, x, y, weights, penalty)
        if task.quantile is not None:
            return _fit_quantile(task, x, y, weights, penalty)
        glm = TweedieRegressor(
            power=task.power, link="log", alpha=penalty / weights.sum(), max_iter=200
        )
        model = (glm if task.output == "exp" else Ridge(penalty)).fit(x, y, weights)
        return model.coef_[:, None], np.array([model.intercept_])


def _fit_logistic(
    n_classes: int, x: Array, y: Array, weights: Array, penalty: float
) -> tuple[Array, Array]:
    """Fit softmax weights for all classes. One that these rows lack is as likely as half a row."""
    # The penalty enters through the weights, as scikit-learn 1.10 renames its parameter.
    fitted = LogisticRegression(max_iter=200).fit(x, y, weights / penalty)
    slopes, biases = np.zeros((x.shape[1], n_classes)), np.full(n_classes, -30.0)
    biases[fitted.classes_] = 0.0
    scored = fitted.classes_[-len(fitted.coef_) :]  # of two classes, only the second
    slopes[:, scored], biases[scored] = fitted.coef_.T, fitted.intercept_
    if len(fitted.classes_) < n_classes:
        usual = logsumexp(x.mean(axis=0) @ slopes + biases)
        biases[np.setdiff1d(np.arange(n_classes), fitted.classes_)] = usual + np.log(0.5 / len(y))
    return slopes, biases


def _fit_quantile(
    loss: RegressionLoss, x: Array, y: Array, weights: Array, penalty: float
) -> tuple[Array, Array]:
    """Fit a quantile by L-BFGS on a rounded pinball loss, as the linear programme is too slow.

    Each stage fits what the last one left, with a corner that is small beside those residuals.
    """
    level, shares = loss.quantile or 0.5, weights / weights.sum()
    slopes, bias = np.zeros(x.shape[1]), loss.best_constant(y, weights)
    unit = None
    for stage in range(_SMOOTHING_STAGES):
        left = y - x @ slopes - bias
        if not left.any():
            break
        size = float(np.median(np.abs(left[left != 0])))
        unit = unit or size
        pull = penalty / weights.sum() * size / unit
        corner = 0.3 / 2**stage
        step = _descend(x, left / size, shares, level, corner, pull, slopes / size)
        slopes = slopes + size * step
        bias = loss.best_constant(y - x @ slopes, weights)
    return slopes[:, None], np.array([bias])


def _descend(
    x: Array, y: Array, shares: Array, level: float, corner: float, pull: float, start: Array
) -> Array:
    """The change of slopes that minimises the rounded loss + pull · |start + change|² / 2."""

    def loss_and_gradient(change: Array) -> tuple[float, Array]:
        error, slopes = y - x @ change[:-1] - change[-1], start + change[:-1]
        # Less the loss of no change, so that an outlier's does not swamp the digits of the rest.
        gain = level * (error - y) + corner * (np.logaddexp(0, -error / corner) - at_first)
        derror = shares * (level - expit(-error / corner))
        value = shares @ gain + pull * (slopes @ slopes - start @ start) / 2
        return value, np.append(pull * slopes - derror @ x, -derror.sum())

    at_first, origin = np.logaddexp(0, -y / corner), np.zeros(len(start) + 1)
    found = minimize(
        loss_and_gradient, origin, jac=True, method="L-BFGS-B", options={"maxiter": 40}
    )
    return found.x[:-1]
