"""TabularClassifier."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import column_or_1d

from ..._arrays import Array
from ..._errors import InputError
from ..._model.model import Model
from ..._model.target import ClassTarget
from ..._training.member import Member
from ..checks import weigh_classes
from .base import BaseTabular
from .columns import Selection


class TabularClassifier(ClassifierMixin, BaseTabular):
    """Classes from a raw table, with calibrated probabilities and no tuning.

    Parameters
    ----------
    preset : {"fast", "default", "best"}, default="default"
        How much computing to spend.
    time_limit : float, default=None
        Seconds that `fit` may take. Training is shortened to fit, so the model then depends on
        the speed of the machine. The one-time compilation of the kernels is not counted.
    class_weight : dict or "balanced", default=None
        Multiplies each row's weight. Probabilities are then those of the weighted data.
    categorical, numeric, ignore : list of str or int, default=None
        Columns, by name or position, whose type is not to be inferred.
    n_jobs : int, default=None
        Most threads. None takes the cores that threadpoolctl and joblib allow. The model is
        the same for every value.
    random_state : int, RandomState or None, default=0
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    columns_ : tuple
        For each input column its `name`, its `kind` and the `reason` for that.
    loss_curve_, validation_loss_curve_ : list of float
        The mean over the networks of the training and the held-out loss, through the run.
    n_networks_, n_features_in_ : int
    feature_names_in_ : ndarray of str
    classes_ : ndarray
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseTabular._parameter_constraints,
        "class_weight": [None, dict, StrOptions({"balanced"})],
    }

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
    ) -> None:
        self.preset = preset
        self.time_limit = time_limit
        self.categorical = categorical
        self.numeric = numeric
        self.ignore = ignore
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.class_weight = class_weight

    def predict(self, X: Any) -> Array:
        """The most probable class for each row."""
        probabilities = self._outputs(X)
        return self.classes_[probabilities.argmax(axis=1)]

    def predict_proba(self, X: Any) -> Array:
        """Probabilities of shape (n_samples, n_classes), in the order of `classes_`."""
        return self._outputs(X)

    def _check_target(self, y: Array, name: str) -> Array:
        if y.ndim == 2 and y.shape[1] > 1:
            raise InputError(
                f"{name} has {y.shape[1]} columns, but TabularClassifier predicts one. Fit one "
                "model for each, or use MLPClassifier, which takes several labels a row."
            )
        return column_or_1d(y, warn=True)

    def _fit_target(self, y: Array) -> ClassTarget:
        return ClassTarget.fit(y)

    def _class_weights(self, target: Any, codes: Array, weights: Array | None) -> Array | None:
        return weigh_classes(self.class_weight, target.labels, codes, weights)

    def _publish(self, model: Model, members: Sequence[Member]) -> None:
        super()._publish(model, members)
        assert isinstance(model.target, ClassTarget)
        self.classes_ = model.target.labels
