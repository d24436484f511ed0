"""Comparing a new model with the one in service."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

from briskmlp import DataWarning, InputError, TabularRegressor, evaluate, save
from tests.report.accessibility import serious_findings
from tests.report.test_evaluation_page import faults_in, run

RNG = np.random.default_rng(0)
X = pl.DataFrame(RNG.normal(size=(600, 3)), schema=["a", "b", "c"])
Y = (X["a"] + X["b"] + RNG.normal(size=600)).to_numpy()
GOOD, FLAT = LinearRegression().fit(X[:300], Y[:300]), DummyRegressor().fit(X[:300], Y[:300])


@pytest.mark.parametrize(
    ("new", "old", "due"), [(GOOD, FLAT, "better"), (FLAT, GOOD, "worse"), (GOOD, GOOD, "unclear")]
)
def test_the_verdict_and_the_old_models_scores(new, old, due):
    result = evaluate(new, X[300:], Y[300:], against=old)
    assert result.comparison["against"] == due
    assert result.baselines["against"] == evaluate(old, X[300:], Y[300:]).metrics
    assert "old model" in str(result)


def test_the_gap_has_the_interval_of_a_paired_t_test():
    new, old = (LogisticRegression().fit(X[:300], Y[:300] > 0, np.full(300, w)) for w in (1, 0.01))
    truth = (Y[300:] > 0).astype(int)
    losses = [-np.log(m.predict_proba(X[300:])[np.arange(300), truth]) for m in (new, old)]
    found = evaluate(new, X[300:], Y[300:] > 0, against=old).gaps["against"]
    assert found["interval"] == pytest.approx(stats.ttest_rel(*losses).confidence_interval())


def test_copies_of_a_few_groups_are_no_evidence():
    rows = np.repeat(np.arange(300, 306), 100)
    copies = {"X": X[rows], "y": Y[rows], "against": FLAT}
    with pytest.warns(DataWarning, match="gives? the target away"):
        by_row, by_group = evaluate(GOOD, **copies), evaluate(GOOD, **copies, groups=rows)
    assert by_row.comparison["against"] != "unclear"
    assert by_group.comparison["against"] == "unclear"


def test_the_old_model_predicts_the_rows_of_every_fold():
    weights = np.arange(600) % 3
    result = evaluate(LinearRegression(), X, Y, cv=3, sample_weight=weights, against=GOOD)
    due = np.average(np.abs(GOOD.predict(X) - Y), weights=weights)
    assert result.baselines["against"]["mae"] == pytest.approx(due)


@pytest.mark.parametrize(
    ("old", "words"),
    [
        (LinearRegression(), "must be fitted"),
        ("old.mlp", "must be an estimator"),
        (GOOD, "predicts numbers, and the new one classes"),
        (LogisticRegression().fit(X, np.where(Y > 0, "up", "down")), "has other classes"),
    ],
)
def test_a_model_that_cannot_be_compared_is_refused(old, words):
    with pytest.raises(InputError, match=f"against: .*{words}"):
        evaluate(LogisticRegression(), X, Y > 0, against=old)


def test_the_command_compares_models_of_different_columns(tmp_path, open_page):
    table = X.with_columns(y=Y)
    new, old, data, page = (tmp_path / name for name in ("new.mlp", "old.mlp", "t.csv", "r.html"))
    for path, columns in ((new, ["a", "b"]), (old, ["c"])):
        model = TabularRegressor("fast", epochs=20)
        save(evaluate(model, table.select(*columns, "y")[:400], "y").model, path)
    table[300:].write_csv(data)
    found = json.loads(
        run("evaluate", new, data, "--target", "y", "--against", old, "--json", "--report", page)
    )
    assert found["comparison"]["against"] == "better"
    assert any(w.startswith("For the old model") and "trained on" in w for w in found["warnings"])
    text = page.read_text(encoding="utf-8")
    assert all(words in text for words in ("beats the old one", "in new.mlp", "in old.mlp"))
    assert tmp_path.name not in text
    shown = open_page(page, 320)
    assert faults_in(shown, "screen", 320) == serious_findings(shown) == []
