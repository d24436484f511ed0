"""TabularRegressor."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from ..._arrays import Array
from ..._model.target import RegressionTarget, as_quantities
from .base import BaseTabular
from .columns import Selection


class TabularRegressor(MultiOutputMixin, RegressorMixin, BaseTabular):
    """One number or several from a raw table, with no scaling or tuning.

    Parameters
    ----------
    preset : {"fast", "default", "best"}, default="default"
        How much computing to spend.
    time_limit : float, default=None
        Seconds that `fit` may take. Training is shortened to fit, so the model then depends on
        the speed of the machine. The one-time compilation of the kernels is not counted.
    clip : bool, default=True
        Keep predictions within the range of the training targets. Turn it off for a trend.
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
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **BaseTabular._parameter_constraints,
        "clip": ["boolean"],
    }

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
    ) -> None:
        self.preset = preset
        self.time_limit = time_limit
        self.categorical = categorical
        self.numeric = numeric
        self.ignore = ignore
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.clip = clip

    def predict(self, X: Any) -> Array:
        """Predictions of shape (n_samples,), or (n_samples, n_targets) for several targets."""
        values = self._outputs(X)
        return values[:, 0] if values.shape[1] == 1 else values

    def _check_target(self, y: Array, name: str) -> Array:
        return as_quantities(y, name)

    def _fit_target(self, y: Array) -> RegressionTarget:
        return RegressionTarget.fit(y, self.clip)
