"""Scores, baselines and verdicts for each of several targets, and overall."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression

from briskmlp import DataWarning, InputError, TabularClassifier, TabularRegressor, evaluate
from tests.report.accessibility import serious_findings
from tests.report.test_evaluation_page import faults_in

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(600, 3)), columns=["a", "b", "c"])
NOISE = RNG.normal(size=(3, 600))
NUMBERS = pd.DataFrame({"size": X.a**2 + NOISE[0] / 3, "cost": 1e6 * (X.b + NOISE[1] / 2)})
LABELS = pd.DataFrame(
    {"big": X.a**2 + NOISE[0] / 3 > 1, "risk": np.where(X.b + NOISE[1] / 2 > 0, "risky", "safe")}
)
HAS_GAP = RNG.random((600, 2)) < [0.1, 0.5]
HAS_GAP[:, 0] &= ~HAS_GAP[:, 1]


def test_each_target_is_scored_on_the_rows_that_have_it():
    model = LinearRegression().fit(X[:300], NUMBERS[:300])
    Y, predicted = NUMBERS.mask(HAS_GAP)[300:], model.predict(X[300:])
    result = evaluate(model, X[300:], Y)
    for at, (name, own) in enumerate(result.targets.items()):
        known = Y[name].notna().to_numpy()
        assert own.rows["test"] == known.sum() < 300
        due = metrics.root_mean_squared_error(Y[name][known], predicted[known, at])
        assert own.metrics["rmse"] == pytest.approx(due)
    size, cost = result.targets.values()
    assert (size.comparison["constant"], cost.comparison["constant"]) == ("unclear", "better")
    ratios = [own.metrics["rmse"] / own.baselines["constant"]["rmse"] for own in (size, cost)]
    assert result.metrics[result.judged_by] == pytest.approx(np.mean(ratios))
    assert "the constant baseline on 1" in result.verdict
    assert result.to_dict()["targets"]["cost"]["metrics"] == cost.metrics


def test_a_target_given_twice_is_no_more_evidence():
    y = NUMBERS["cost"].to_numpy()
    once, twice = (evaluate(LinearRegression(), X, Y) for Y in (y, np.c_[y, y]))
    assert twice.intervals["network"]["rmse"] == pytest.approx(once.intervals["network"]["rmse"])


def test_the_labels_of_any_estimator_and_an_old_model():
    Y = (LABELS == [True, "risky"]).astype(int)
    new, old = (RandomForestClassifier(20, max_depth=d, random_state=0) for d in (4, 1))
    result = evaluate(new.fit(X[:300], Y[:300]), X[300:], Y[300:], against=old.fit(X, Y))
    chances = np.column_stack([own[:, 1] for own in new.predict_proba(X[300:])])
    assert result.metrics["roc_auc"] == pytest.approx(metrics.roc_auc_score(Y[300:], chances))
    assert result.comparison["against"] == result.targets["big"].comparison["against"] == "better"
    with pytest.raises(InputError, match="2 targets"):
        evaluate(new, X, Y["big"])


def test_a_target_that_no_test_row_has_is_named():
    model = LinearRegression().fit(X, NUMBERS)
    with pytest.warns(DataWarning, match="No test row has a value for 'size'"):
        result = evaluate(model, X, NUMBERS.assign(size=np.nan))
    assert list(result.targets) == ["cost"]


@pytest.mark.parametrize(
    ("model", "Y"),
    [
        (TabularClassifier("fast", epochs=20), LABELS.astype(object)),
        (TabularRegressor("fast", epochs=20, intervals=True), NUMBERS),
    ],
)
def test_the_report_has_a_part_for_each_target(model, Y, open_page, tmp_path):
    Y = Y.mask(HAS_GAP)
    result = evaluate(model, X, Y, cv=2, refit=True, report=tmp_path / "r.html")
    figures = result.report.figures["targets"]
    assert [own["importance"]["importances"][0]["column"] for own in figures.values()] == ["a", "b"]
    for case in (case for own in figures.values() for case in own["explained_rows"]):
        total = case["base"] + sum(reason["effect"] for reason in case["reasons"])
        assert total == pytest.approx(case["prediction"], rel=1e-3, abs=1e-3)
    with pytest.warns(DataWarning, match="trained on"):
        again = evaluate(result.model, X, Y.iloc[:, ::-1])
    assert list(again.targets) == list(Y)
    assert all(own.comparison["constant"] == "better" for own in again.targets.values())
    page = open_page(tmp_path / "r.html", 320)
    assert page.locator("#targets tbody th").all_inner_texts() == list(Y)
    page.click("#targets tbody tr:last-child a")
    assert page.inner_text(":target h2").startswith(Y.columns[1])
    assert faults_in(page, "screen", 320) == serious_findings(page) == []
