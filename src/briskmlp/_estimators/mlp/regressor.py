"""MLPRegressor."""

from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import check_array
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import column_or_1d

from ..._arrays import Array
from ..._errors import InputError
from ..._model.losses.regression import DROP_IN_LOSSES, RegressionLoss
from ..._network.architecture import Objective
from ..checks import is_finite
from .base import BaseMLP, has_stochastic_solver
from .diagnosis import warn_if_unscaled
from .documentation import with_shared_docs
from .examples import Examples
from .parameters import CONSTRAINTS


@with_shared_docs
class MLPRegressor(RegressorMixin, BaseMLP):
    """A multi-layer perceptron for numbers, with the interface and results of scikit-learn's.

    y may have one column or several. Neither X nor y is scaled; `TabularRegressor` scales both.

    Parameters
    ----------
    loss : str, default="squared_error"
        {losses}
        The squared error and the deviances are halved. The deviances have an exponential output.
    {parameters}
    huber_delta : float, default=1.0
        The error at which the Huber loss turns from squared to linear.
    quantile : float, default=0.5
        The quantile of y that loss="quantile" predicts.
    tweedie_power : float, default=1.5
        The power of loss="tweedie", between 1 (Poisson) and 2 (gamma).

    Attributes
    ----------
    {attributes}
    """

    _tabular_twin = "briskmlp.TabularRegressor"
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CONSTRAINTS,
        "loss": [StrOptions(set(DROP_IN_LOSSES))],
        **{
            loss.option: [Interval(Real, *loss.bounds, closed="neither")]
            for loss in DROP_IN_LOSSES.values()
            if loss.option
        },
    }

    def __init__(
        self,
        loss: str = "squared_error",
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
        huber_delta: float = 1.0,
        quantile: float = 0.5,
        dropout: float = 0.0,
        weight_decay: float = 0.0,
        scoring: str | Callable[..., float] | None = None,
        callback: Callable[[Any], bool | None] | None = None,
        n_jobs: int | None = None,
        tweedie_power: float = 1.5,
        precision: str = "float32",
    ) -> None:
        self._keep_parameters(locals())

    @available_if(has_stochastic_solver)
    def partial_fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Train for one epoch, keeping the optimiser's state between calls."""
        return self._partial_fit(X, y, sample_weight, None)

    def predict(self, X: Any) -> Array:
        """Predictions of shape (n_samples,), or (n_samples, n_outputs) for several targets."""
        g = self._outputs(X)
        return g[:, 0] if g.shape[1] == 1 else g

    def _check_pair(self, X: Any, y: Any, dtype: Any, reset: bool) -> tuple[Any, Any]:
        matrix, y = super()._check_pair(X, y, dtype, reset)
        if not isinstance(y, np.ndarray) or y.dtype.kind not in "fiub":
            y = check_array(y, dtype=np.float64, ensure_2d=False, input_name="y")
        return matrix, column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y

    def _learn_targets(self, y: Any, present: Array | None, continues: bool, classes: Any) -> None:
        output = self._loss().output
        if not continues:
            self.n_outputs_, self.out_activation_ = y[0].size, output
        elif output != self.out_activation_:
            raise InputError(
                f"loss={self.loss!r} does not suit the fitted {self.out_activation_} output. "
                "Set it back, or fit with warm_start=False."
            )

    def _encode_targets(self, y: Any, present: Array | None) -> Array:
        y = y.reshape(len(y), -1)
        if y.shape[1] != self.n_outputs_:
            raise InputError(f"y has {y.shape[1]} columns, but the model has {self.n_outputs_}.")
        if (loss := self._loss()).needs:
            refused = loss.refuses(y).any(axis=1) & (True if present is None else present)
            if refused.any():
                raise InputError(
                    f"loss={self.loss!r} needs y {loss.needs}, but y is {loss.refused} in "
                    f"{refused.sum():,} rows, first in row {refused.argmax()}."
                )
        return y

    def _loss(self) -> RegressionLoss:
        return DROP_IN_LOSSES[self.loss].of(self)

    def _objective(self, dtype: np.dtype[Any]) -> Objective:
        return Objective(self.loss, self._loss().parameter, penalty=self.alpha)

    def _loss_scale(self) -> float:
        """The reported loss over the followed one, as scikit-learn averages over outputs."""
        return 1 / self.n_outputs_ if DROP_IN_LOSSES[self.loss].reports_mean else 1.0

    def _default_score(self, outputs: Array, y: Array, weights: Array | None) -> float:
        """R², as `r2_score` gives it after checks that take longer than a small epoch."""
        if len(y) < 2 or not is_finite(outputs):
            return float("nan")
        shares = np.ones((len(y), 1), y.dtype) if weights is None else weights[:, None]
        mean = (shares * y).sum(axis=0) / shares.sum()
        missed, spread = ((shares * (y - guess) ** 2).sum(axis=0) for guess in (outputs, mean))
        # A constant target scores 1 if it is met exactly, and else 0.
        unexplained = np.divide(missed, spread, out=np.sign(missed), where=spread > 0)
        return float((1 - unexplained).mean())

    def _warn_about_data(self, examples: Examples) -> None:
        warn_if_unscaled(examples, checks_targets=self.out_activation_ == "identity")
