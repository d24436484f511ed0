import numpy as np
import polars as pl
import pytest
import scipy.sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from briskmlp import DataWarning, InputError, MLPClassifier, TabularRegressor, evaluate
from briskmlp._derived.pairs import Pairs
from briskmlp._evaluation.baselines import fit_baselines
from briskmlp._model.encoder import Encoder
from briskmlp._model.losses import SquaredError
from briskmlp._table.containers import raw_table
from briskmlp._table.features import fit_number

pytestmark = pytest.mark.filterwarnings("error::briskmlp.DataWarning")

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4))
LINEAR = X @ [1, 1, -1, 1] + rng.normal(0, 0.05, 300)
CLASSES = np.where(X[:, 0] * X[:, 1] > 0, "same", "opposite")


class Witness(RegressorMixin, BaseEstimator):
    """Fails if it is asked about a row that it was fitted on."""

    def fit(self, X, y):
        self.seen_ = set(X[:, 0])
        return self

    def predict(self, X):
        assert not self.seen_ & set(X[:, 0])
        return np.zeros(len(X))


@pytest.mark.parametrize(
    ("choice", "rows"),
    [
        ({}, (240, 60)),
        ({"test_size": 0.5}, (150, 150)),
        ({"cv": 3}, (300, 300)),
        ({"groups": np.arange(300) // 10}, (240, 60)),
        ({"time": np.arange(300), "cv": 2}, (300, 200)),
        ({"test": (X[:50] + 0.01, LINEAR[:50])}, (300, 50)),
    ],
)
def test_no_model_is_scored_on_its_training_rows(choice, rows):
    witness = Witness()
    result = evaluate(witness, X, LINEAR, **choice)
    assert (result.rows["train"], result.rows["test"]) == rows
    assert not hasattr(witness, "seen_")
    assert "does not beat a constant" in result.verdict
    assert (result.model is None) == ("cv" in choice)


def test_a_refit_sees_every_row_and_changes_no_score():
    result = evaluate(Witness(), X, LINEAR, cv=3, refit=True)
    assert (result.refit, len(result.model.seen_)) == (True, 300)
    assert result.metrics == evaluate(Witness(), X, LINEAR, cv=3).metrics


def test_the_linear_baseline_is_as_good_as_linear_regression():
    result = evaluate(LinearRegression(), X, LINEAR)
    assert result.baselines["linear"] == pytest.approx(result.metrics, rel=0.01)


def test_the_linear_baseline_survives_outliers():
    spoilt = X.copy()
    spoilt[::40, 0] = 1e12
    assert (
        evaluate(Witness(), spoilt + rng.normal(0, 1e-3, X.shape), LINEAR).baselines["linear"]["r2"]
        > 0.7
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_network_beats_the_baselines_where_the_truth_is_not_linear():
    model = MLPClassifier((16,), learning_rate_init=0.03, random_state=0)
    result = evaluate(model, X, CLASSES, positive="opposite")
    assert result.comparison == {"constant": "better", "linear": "better"}
    assert result.positive == "opposite"
    assert result.verdict in str(result)


def test_a_fitted_model_is_scored_as_it_is():
    fitted = TabularRegressor("fast").fit(X[:200], LINEAR[:200])
    result = evaluate(fitted, X[200:], LINEAR[200:])
    assert result.model is fitted
    assert result.metrics["r2"] == pytest.approx(fitted.score(X[200:], LINEAR[200:]))
    assert result.baselines["linear"]["r2"] > 0.99


def test_a_baseline_that_lacks_a_class_is_not_beaten_for_that():
    y = np.where(LINEAR > 0, "high", "low").astype(object)
    y[[0, 200]] = "rare"  # one among the test rows, so a fold of the baselines never sees it
    result = evaluate(
        LogisticRegression().fit(X[:200], y[:200], np.full(200, 100)), X[200:], y[200:]
    )
    assert result.baselines["constant"]["log_loss"] < 0.8
    assert result.comparison["linear"] == "unclear"


def test_the_linear_baseline_reads_text_and_lists_but_no_learned_column():
    rng = np.random.default_rng(0)
    (a, mood), b, vector = (
        rng.normal(size=(2, 600)),
        rng.choice([-1, 1], 600),
        rng.normal(size=(600, 2)),
    )
    review = [f"{'good' if m > 0 else 'bad'} value, order {rng.integers(20)}" for m in mood]
    frame = pl.DataFrame({"a": a, "b": b, "review": review, "vector": vector.tolist()})
    y = 2 * a / b + np.sign(mood) + vector[:, 0]  # a third of its variance is linear
    model = TabularRegressor("fast", text=["review"], numeric=["vector"], epochs=10)
    result = evaluate(model, frame, y, report=True)
    effects = result.report.figures["charts"]["effects"]
    assert {effect["column"] for effect in effects} == {"a", "b"}

    fitted = result.model._model
    table, own = fitted.schema.read(raw_table(frame)), fitted.ensemble.encoder
    pair = Pairs(("ratio",), (("a", "b"),), (True,))
    numbers = (*own.numbers, fit_number("ratio", a / b))
    encoder = Encoder(numbers, own.categories, (*own.derived, pair))
    linear = fit_baselines(encoder, table, y, SquaredError()).predict(encoder, table)["linear"]
    assert r2_score(y, linear) == pytest.approx(1 / 3, abs=0.08)


def test_an_evaluated_model_remembers_its_training_rows():
    model = evaluate(TabularRegressor("fast"), X, LINEAR).model
    with pytest.warns(DataWarning, match="About 80% of these rows"):
        evaluate(model, X, LINEAR)


def test_a_pipeline_on_a_pandas_frame_with_roles_by_name(tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(X, columns=list("abcd"), index=np.arange(300)[::-1])
    frame = frame.assign(y=LINEAR > 0, shop=np.arange(300) % 20, kind=pandas.Categorical(CLASSES))
    columns = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = make_pipeline(columns, LogisticRegression())
    result = evaluate(model, frame, "y", groups="shop", report=tmp_path / "r.html")
    assert list(result.model.feature_names_in_) == [*"abcd", "kind"]
    assert result.metrics["accuracy"] > 0.85
    assert "Predicting y" in (tmp_path / "r.html").read_text()


def test_weights_count_in_the_scores_and_sparse_rows_stay_sparse():
    y, weights = np.r_[LINEAR[:250], np.full(50, 99.0)], np.r_[np.ones(250), np.full(50, 1e-12)]
    result = evaluate(LinearRegression(), scipy.sparse.coo_array(X), y, sample_weight=weights)
    assert max(result.metrics["rmse"], result.baselines["linear"]["rmse"]) < 0.1


def test_leaks_and_duplicates_are_warnings():
    frame = pl.DataFrame({"x": X[:, 0], "copy": 2 * LINEAR, "y": LINEAR})
    with pytest.warns(DataWarning) as caught:
        result = evaluate(LinearRegression(), pl.concat([frame, frame]), "y")
    assert result.warnings == tuple(str(warning.message) for warning in caught)
    assert "'copy' gives the target away" in result.warnings[1]
    assert "Duplicate rows" in result.warnings[0]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model": TabularRegressor}, "must be an estimator"),
        ({"model": LinearSVC(), "y": CLASSES}, "predict_proba"),
        ({"y": LINEAR[1:]}, "y must have a value for each of the 300"),
        ({"y": np.c_[LINEAR, LINEAR]}, "predicts 1 target"),
        ({"y": CLASSES}, "finite numbers"),
        ({"y": "x9"}, "no column named 'x9'"),
        ({"cv": 3, "test_size": 0.1}, "test_size cannot go with cv"),
        ({"cv": 2.5}, "cv must be"),
        ({"test_size": 30}, "test_size must be"),
        ({"test": X}, "pair"),
        ({"test": (X[:, :2], LINEAR)}, "expecting 4"),
        ({"groups": [1, 2]}, "groups must name a column"),
        ({"positive": 1}, "regression"),
        ({"sample_weight": np.ones(300)}, "takes no sample_weight"),
        ({"report": "absent/folder/r.html"}, "report: cannot write"),
    ],
)
def test_bad_arguments(changes, words):
    with pytest.raises(InputError, match=words):
        evaluate(**({"model": Witness(), "X": X, "y": LINEAR} | changes))
