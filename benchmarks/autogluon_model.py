"""briskmlp as an AutoGluon model, which is the form that TabArena's harness runs.

It needs `autogluon.tabular`. docs/accuracy.md shows its use.
"""

from typing import Any

import pandas as pd
from autogluon.core.models import AbstractModel

from briskmlp import TabularClassifier, TabularRegressor


class BriskMLPModel(AbstractModel):
    """A tabular estimator, whose parameters are the hyperparameters.

    AutoGluon's validation rows go unused, as a fit holds out folds of its own.
    """

    ag_key = "BRISKMLP"
    ag_name = "BriskMLP"
    seed_name = "random_state"
    _supported_problem_types = ["binary", "multiclass", "regression"]  # noqa: RUF012

    def _fit(
        self,
        X: pd.DataFrame,
        y: pd.Series,
        sample_weight: Any = None,
        time_limit: float | None = None,
        num_cpus: int = 1,
        **_: Any,
    ) -> None:
        estimator = TabularRegressor if self.problem_type == "regression" else TabularClassifier
        settings = {"n_jobs": num_cpus, "time_limit": time_limit} | self._get_model_params()
        self.model = estimator(**settings).fit(self.preprocess(X), y, sample_weight=sample_weight)
