"""TabularRegressor."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils._param_validation import Interval, StrOptions

from ..._arrays import Array
from ..._model.intervals import checked_levels, interval_levels
from ..._model.losses import REGRESSION_LOSSES
from .base import BaseTabular, outputs_of, quantiles_of
from .columns import Markers, Selection
from .documentation import documented


@documented
class TabularRegressor(MultiOutputMixin, RegressorMixin, BaseTabular):
    """One number or several from a raw table, with no scaling or tuning.

    Parameters
    ----------
    clip : bool, default=True
        Keep predictions within the range of the training targets. Without it, a steady trend in
        a number or a date goes on past the training range.
    loss : str, default="squared_error"
        {losses}
        Those for counts and amounts use a log link, and take each row's exposure as its weight.
    tweedie_power : float, default=1.5
        Between 1, which would be Poisson, and 2.
    intervals : bool, default=False
        Also fit what `predict_interval` and `predict_quantiles` need.
    {shared}
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseTabular._parameter_constraints,
        "clip": ["boolean"],
        "intervals": ["boolean"],
        "loss": [StrOptions(set(REGRESSION_LOSSES))],
        "tweedie_power": [Interval(Real, 1, 2, closed="neither")],
    }
    clip: bool
    tweedie_power: float
    intervals: bool = False

    def __init__(
        self,
        preset: str = "default",
        *,
        time_limit: float | None = None,
        clip: bool = True,
        categorical: Selection = None,
        numeric: Selection = None,
        ignore: Selection = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool | int = False,
        na_values: Markers = None,
        decimal: str | None = None,
        day_first: bool | None = None,
        loss: str = "squared_error",
        tweedie_power: float = 1.5,
        hidden_layer_sizes: Sequence[int] | int | None = None,
        activation: str | None = None,
        solver: str | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        dropout: float | None = None,
        weight_decay: float | None = None,
        epochs: int | None = None,
        n_networks: int | None = None,
        intervals: bool = False,
        background_rows: int = 100,
        text: Selection = None,
        monotone: Mapping[str | int, int] | None = None,
        precision: str = "float32",
    ) -> None:
        self._store(locals())

    def predict(self, X: Any) -> Array:
        """Predictions of shape (n_samples,), or (n_samples, n_targets) for several targets."""
        values = outputs_of(self, self._table(X))
        return values[:, 0] if values.shape[1] == 1 else values

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Array:
        """The lower and upper ends of a range that holds this share of the targets.

        The shape is (n_samples, 2), or (n_samples, n_targets, 2). It needs `intervals=True`.
        """
        return quantiles_of(self, self._table(X), interval_levels(coverage))

    def predict_quantiles(self, X: Any, quantiles: ArrayLike = (0.05, 0.5, 0.95)) -> Array:
        """The target's quantiles at any levels between 0 and 1. They never cross.

        The shape is (n_samples, n_levels), or (n_samples, n_targets, n_levels). It needs
        `intervals=True`.
        """
        return quantiles_of(self, self._table(X), checked_levels(quantiles))

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """R². Of several targets it is their mean, each over the rows that have it."""
        return self._score(self.predict(X), y, sample_weight)

    def _score_of(self, at: int, predicted: Array, y: Array, weights: Array | None) -> float:
        return float(r2_score(y, predicted, sample_weight=weights))

    def _target_settings(self) -> dict[str, Any]:
        return {
            "loss": REGRESSION_LOSSES[self.loss].of(self),
            "clip": bool(self.clip),
            "intervals": bool(self.intervals),
        }
