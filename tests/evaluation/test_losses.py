"""Metrics, baselines and verdicts follow the model's loss."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import QuantileRegressor, TweedieRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from briskmlp import InputError, MLPRegressor, TabularRegressor, evaluate, load, save
from briskmlp._evaluation.provenance import Provenance

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

rng = np.random.default_rng(0)
X, EXPOSURE = rng.normal(size=(1000, 3)), rng.uniform(0.1, 2, 1000)
RATE = rng.poisson(EXPOSURE * np.exp(X @ [0.8, -0.4, 0])) / EXPOSURE
SKEWED = X @ [5, -3, 0] + rng.lognormal(0, 1, 1000)
TRAIN, TEST = slice(600), slice(600, None)


class Exact(RegressorMixin, BaseEstimator):
    """scikit-learn's unpenalised linear model for a loss."""

    def __init__(self, loss, quantile=0.5, tweedie_power=1.0):
        self.loss, self.quantile, self.tweedie_power = loss, quantile, tweedie_power

    def fit(self, X, y, sample_weight=None):
        self.model_ = QuantileRegressor(quantile=self.quantile, alpha=0)
        if self.loss in ("poisson", "tweedie"):
            self.model_ = TweedieRegressor(power=self.tweedie_power, alpha=0)
        self.model_.fit(X, y, sample_weight)
        return self

    def predict(self, X):
        return self.model_.predict(X)


@pytest.mark.parametrize(
    ("model", "y", "metric", "score", "settings"),
    [
        (Exact("poisson"), RATE, "deviance", metrics.mean_poisson_deviance, {}),
        (
            Exact("tweedie", tweedie_power=1.3),
            1e5 * RATE,
            "deviance",
            metrics.mean_tweedie_deviance,
            {"power": 1.3},
        ),
        (Exact("absolute_error"), SKEWED, "mae", metrics.mean_absolute_error, {}),
        (Exact("quantile", 0.9), SKEWED, "pinball", metrics.mean_pinball_loss, {"alpha": 0.9}),
    ],
)
def test_the_metric_and_both_baselines_follow_the_loss(model, y, metric, score, settings):
    def columns(rows):
        return {"a": X[rows, 0], "b": X[rows, 1], "w": EXPOSURE[rows]}

    train, test = (pl.DataFrame(columns(rows)) for rows in (TRAIN, TEST))
    result = evaluate(model, train, y[TRAIN], test=(test, y[TEST]), sample_weight="w")
    constant = np.average(y[TRAIN], weights=EXPOSURE[TRAIN])
    if metric != "deviance":
        weighted = {"weights": EXPOSURE[TRAIN], "method": "inverted_cdf"}
        constant = np.quantile(y[TRAIN], model.quantile, **weighted)
    own = result.model.predict(test.drop("w"))
    exact, flat = (
        score(y[TEST], guess, sample_weight=EXPOSURE[TEST], **settings)
        for guess in (own, np.full(400, constant))
    )
    assert (result.loss, result.judged_by) == (model.loss, metric)
    assert result.metrics.keys() >= {"rmse", "mae", "r2"}
    assert result.metrics[metric] == pytest.approx(exact)
    assert result.baselines["constant"][metric] == pytest.approx(flat, rel=1e-4)
    assert result.baselines["linear"][metric] == pytest.approx(exact, rel=0.015)
    assert result.comparison["constant"] == "better"
    if metric == "deviance":
        d2 = metrics.d2_tweedie_score(
            y[TEST], own, sample_weight=EXPOSURE[TEST], power=model.tweedie_power
        )
        assert result.metrics["d2"] == pytest.approx(d2)
        total = own @ EXPOSURE[TEST] / (y[TEST] @ EXPOSURE[TEST])
        assert result.metrics["total_ratio"] == pytest.approx(total)


def test_the_loss_is_found_inside_a_pipeline_and_across_folds():
    model = make_pipeline(StandardScaler(), MLPRegressor("poisson", 4, max_iter=5, random_state=0))
    result = evaluate(model, X, RATE, cv=2)
    assert result.judged_by == "deviance"
    assert result.baselines["linear"]["d2"] > 0.3
    assert all(words in str(result) for words in ("Poisson deviance", "GLM baseline"))


def test_a_saved_model_keeps_baselines_for_its_loss(tmp_path):
    model = TabularRegressor("fast", loss="poisson", epochs=2)
    first = evaluate(model, X[TRAIN], RATE[TRAIN], test=(X[TEST], RATE[TEST]))
    save(first.model, tmp_path / "m.mlp")
    again = evaluate(loaded := load(tmp_path / "m.mlp"), X[TEST], RATE[TEST])
    assert again.baselines["linear"] == pytest.approx(first.baselines["linear"])

    squared = evaluate(model.set_params(loss="squared_error"), X[TRAIN], RATE[TRAIN]).model
    Provenance.of(squared).attach_to(loaded)  # as in a file of the first release
    result = evaluate(loaded, X[TEST], RATE[TEST])
    assert "cross-validated on these rows" in result.split
    assert result.baselines["linear"]["d2"] > 0.3


def test_a_negative_test_target_is_refused_by_name():
    for model in (Exact("poisson"), Exact("poisson").fit(X, RATE)):
        test = {} if hasattr(model, "model_") else {"test": (X, RATE - 1)}
        with pytest.raises(InputError, match=r"test rows.*poisson loss takes no negative"):
            evaluate(model, X, RATE if test else RATE - 1, **test)
