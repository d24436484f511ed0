"""TabularClassifier."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import column_or_1d

from ..._arrays import Array
from ..._errors import InputError
from ..._model.target import ClassTarget, target_array
from ..._table.kinds.categories import label_positions
from ..checks import checked_weights
from .base import BaseTabular, outputs_of
from .columns import Markers, Selection
from .documentation import documented

_PROBABILITIES_AT_A_TIME = 1 << 21


@documented
class TabularClassifier(ClassifierMixin, BaseTabular):
    """Classes from a raw table, with calibrated probabilities and no tuning.

    Parameters
    ----------
    class_weight : dict or "balanced", default=None
        Multiplies each row's weight. Probabilities are then those of the weighted data.
    loss : {"log_loss", "squared_error"}, default="log_loss"
        What the networks are trained on. They are checked and calibrated by the first.
    threshold : float, default=None
        For two classes: `predict` gives `classes_[1]` where its probability is at least this.
        It can be changed after `fit`.
    {shared}
    classes_ : ndarray
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseTabular._parameter_constraints,
        "class_weight": [None, dict, StrOptions({"balanced"})],
        "loss": [StrOptions({"log_loss", "squared_error"})],
        "threshold": [None, Interval(Real, 0, 1, closed="both")],
    }
    threshold: float | None = None
    class_weight: dict[Any, float] | str | None

    def __init__(
        self,
        preset: str = "default",
        *,
        time_limit: float | None = None,
        class_weight: dict[Any, float] | str | None = None,
        categorical: Selection = None,
        numeric: Selection = None,
        ignore: Selection = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool | int = False,
        na_values: Markers = None,
        decimal: str | None = None,
        day_first: bool | None = None,
        loss: str = "log_loss",
        hidden_layer_sizes: Sequence[int] | int | None = None,
        activation: str | None = None,
        solver: str | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        dropout: float | None = None,
        weight_decay: float | None = None,
        epochs: int | None = None,
        n_networks: int | None = None,
        threshold: float | None = None,
        background_rows: int = 100,
        text: Selection = None,
        monotone: Mapping[str | int, int] | None = None,
        precision: str = "float32",
    ) -> None:
        self._store(locals())

    def predict(self, X: Any) -> Array:
        """The most probable class for each row, or the one that `threshold` picks."""
        table, target = self._table(X), ClassTarget(self.classes_)
        step = _PROBABILITIES_AT_A_TIME // len(self.classes_)
        starts = range(0, max(table.height, 1), step)
        pieces = (outputs_of(self, table.take(slice(at, at + step))) for at in starts)
        return np.concatenate([target.decide(piece, self.threshold) for piece in pieces])

    def predict_proba(self, X: Any) -> Array:
        """Probabilities of shape (n_samples, n_classes), in the order of `classes_`."""
        return outputs_of(self, self._table(X))

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy, for labels of any type that `fit` takes."""
        predicted, truth = self.predict(X), self._check_target(target_array(y), "y")
        return accuracy(predicted, truth, self.classes_, sample_weight)

    def _check_target(self, y: Array, name: str) -> Array:
        if y.ndim == 2 and y.shape[1] > 1:
            raise InputError(
                f"{name} has {y.shape[1]} columns, but TabularClassifier predicts one. Fit one "
                "model for each, or use MLPClassifier, which takes several labels a row."
            )
        return column_or_1d(y, warn=True)

    def _target_settings(self) -> dict[str, Any]:
        return {"class_weight": self.class_weight, "threshold": self.threshold}


def accuracy(predicted: Array, y: Array, classes: Array, sample_weight: Any) -> float:
    if len(y) != len(predicted):
        raise InputError(
            f"X and y have inconsistent numbers of samples: {len(predicted):,} and {len(y):,}."
        )
    positions = label_positions(y, classes)
    if isinstance(y[0], str) != isinstance(classes[0], str) and (positions < 0).all():
        raise InputError(
            f"y holds labels such as {y[0]!r}, and training's were like {classes[0]!r}."
        )
    is_right = positions == label_positions(predicted, classes)
    return float(np.average(is_right, weights=checked_weights(sample_weight, len(y))))
