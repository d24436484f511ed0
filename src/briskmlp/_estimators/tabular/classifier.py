"""TabularClassifier."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils._param_validation import Interval, StrOptions

from ..._arrays import Array
from ..._errors import InputError
from ..._model.target import ClassTarget, LabelsTarget
from ..._table.kinds.categories import label_positions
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
    classes_ : ndarray, or for several targets a list of the two classes of each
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
        table, target = self._table(X), self._model.target
        assert isinstance(target, ClassTarget | LabelsTarget)
        step = _PROBABILITIES_AT_A_TIME // len(self.classes_)
        starts = range(0, max(table.height, 1), step)
        pieces = (outputs_of(self, table.take(slice(at, at + step))) for at in starts)
        return np.concatenate([target.decide(piece, self.threshold) for piece in pieces])

    def predict_proba(self, X: Any) -> Array:
        """Probabilities of shape (n_samples, n_classes), in the order of `classes_`.

        With several targets the shape is (n_samples, n_targets), for the second class of each.
        """
        return outputs_of(self, self._table(X))

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy, for labels of any type that `fit` takes. Of several targets, their mean."""
        return self._score(self.predict(X), y, sample_weight)

    def _score_of(self, at: int, predicted: Array, y: Array, weights: Array | None) -> float:
        classes = self.classes_[at] if isinstance(self.classes_, list) else self.classes_
        positions = label_positions(y, classes)
        if isinstance(y[0], str) != isinstance(classes[0], str) and (positions < 0).all():
            raise InputError(
                f"y holds labels such as {y[0]!r}, and training's were like {classes[0]!r}."
            )
        return float(np.average(positions == label_positions(predicted, classes), weights=weights))

    def _target_settings(self) -> dict[str, Any]:
        return {"class_weight": self.class_weight, "threshold": self.threshold}
