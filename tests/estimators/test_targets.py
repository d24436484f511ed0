"""Several targets in one model: numbers, or labels, any of which may be missing."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_predict

import briskmlp
from briskmlp import InputError, TabularClassifier, TabularRegressor
from briskmlp.plots import plot_reasons
from tests.estimators.test_decisions import copies, customers, run_onnx

pytestmark = pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")


def labels(X):
    return pd.DataFrame(
        {
            "rich": X.income > 0.5,
            "risk": np.where(X.debt > 0.7, "risky", "safe"),
            "gold": (X.plan == "gold").astype(int),
        }
    )


def with_gaps(Y, share=0.3):
    return Y.astype(object).mask(np.random.default_rng(0).random(Y.shape) < share)


@pytest.fixture(scope="module")
def labelled():
    X, _ = customers(600, 0)
    return TabularClassifier("fast").fit(X, with_gaps(labels(X)))


def test_each_label_keeps_its_name_and_its_classes(labelled):
    X, _ = customers(500, 1)
    assert labelled.target_names_ == ["rich", "risk", "gold"]
    assert [own.tolist() for own in labelled.classes_] == [[False, True], ["risky", "safe"], [0, 1]]
    assert (labelled.predict(X) == labels(X).to_numpy()).mean() > 0.97
    assert ((labelled.predict_proba(X)[:, 1] > 0.5) == (X.debt <= 0.7)).mean() > 0.95
    assert labelled.score(X, with_gaps(labels(X)).iloc[:, ::-1]) > 0.97


def test_labels_are_the_same_saved_served_exported_and_explained(labelled, tmp_path):
    X, _ = customers(40, 1)
    wanted, file = labelled.predict_proba(X), io.BytesIO()
    briskmlp.save(labelled, file)
    for own in *copies(labelled), briskmlp.load_predictor(io.BytesIO(file.getvalue())):
        assert_allclose(own.predict_proba(X), wanted, atol=1e-5)
        assert own.predict(X).tolist() == labelled.predict(X).tolist()
        assert own.target_names_ == labelled.target_names_
    outputs = run_onnx(labelled, X, tmp_path)
    assert_allclose(outputs["probabilities"], wanted, atol=1e-5)
    assert (outputs["label"] == (wanted >= 0.5)).all()
    found = labelled.explain(X)
    assert_allclose(found.values.sum(axis=1) + found.base_values, wanted, atol=1e-4)
    assert np.abs(found.values).mean(axis=0).argmax(axis=0).tolist() == [0, 1, 3]


def test_labels_are_calibrated_updated_and_distilled(labelled):
    (X, _), (test, _) = customers(300, 2), customers(500, 1)
    model, Y = copies(labelled)[0].set_params(time_limit=2), with_gaps(labels(X))
    for own in model.update(X, Y.iloc[:, ::-1]).calibrate(X, Y), model.distill(X):
        assert own.score(test, labels(test)) > 0.9


def test_the_search_and_polars_take_labels_with_gaps():
    X, _ = customers(450, 0)
    Y = pl.DataFrame({name: [*own[:400], *[None] * 50] for name, own in labels(X).items()})
    model = TabularClassifier(hidden_layer_sizes=16, epochs=30, learning_rate=0.3).fit(X, Y)
    assert model.score(X, Y) > 0.93


def test_a_label_that_never_applies_takes_the_classes_of_the_others():
    X, _ = customers(60, 0)
    model = TabularClassifier("fast").fit(X, np.c_[X.income > 0.5, np.zeros(60, int)])
    assert (model.target_names_, model.predict(X)[:, 1].any()) == (["y0", "y1"], False)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_a_rare_target_learns_from_a_related_one(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 5))
    shared = np.exp(np.sin(2 * X[:, 0]) + np.tanh(X[:, 1] * X[:, 2]) - np.abs(X[:, 3]) / 2)
    Y = pd.DataFrame({"cheap": shared, "dear": 50 * shared + 9}) * rng.lognormal(0, 0.1, (3000, 2))
    known = Y[:2000].assign(dear=Y.dear[:60])
    both = TabularRegressor("fast", loss=loss, clip=False).fit(X[:2000], known)
    alone = TabularRegressor("fast", loss=loss).fit(X[:60], Y.dear[:60])
    errors = (p - Y.dear[2000:] for p in (both.predict(X[2000:])[:, 1], alone.predict(X[2000:])))
    assert np.divide(*map(np.linalg.norm, errors)) < 0.6
    assert both.target_names_ == ["cheap", "dear"]


def test_numbers_with_gaps_get_intervals():
    X, rng = customers(3000, 0)
    Y = pd.DataFrame({"a": X.income, "b": 100 * X.debt}) + rng.normal(size=(3000, 2)) * [0.1, 30]
    model = TabularRegressor("fast", intervals=True).fit(X[:2000], with_gaps(Y[:2000]))
    low, high = np.moveaxis(model.predict_interval(X), 2, 0)
    assert ((low <= Y) & (high >= Y)).mean().tolist() == pytest.approx([0.9, 0.9], abs=0.05)
    assert model.score(X, with_gaps(Y)) > 0.6


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (TabularClassifier(), {"rich": np.linspace(0, 1, 50)}, "two classes, and 'rich' has more"),
        (TabularClassifier(), {"risk": "low"}, "'risk' has only one class"),
        (TabularClassifier(class_weight="balanced"), {}, "class_weight is for one target"),
        (TabularRegressor(), {}, "'risk' must hold finite numbers"),
        (TabularRegressor(), {"risk": np.nan}, "'risk' has no values"),
        (TabularRegressor(), {"risk": [7.25] + [None] * 49}, "'risk' is known in fewer than 3"),
    ],
)
def test_targets_that_cannot_go_together_are_named(model, change, message):
    X, _ = customers(50, 0)
    with pytest.raises(InputError, match=message):
        model.fit(X, labels(X).assign(**change))


def test_records_are_targets_and_ragged_rows_are_named():
    X, _ = customers(50, 0)
    model = TabularClassifier("fast", epochs=1).fit(X, labels(X).to_dict("records"))
    assert model.target_names_ == ["rich", "risk", "gold"]
    with pytest.raises(InputError, match="no values to score"):
        model.score(X, with_gaps(labels(X), 1))
    with pytest.raises(InputError, match=r"y\[49\] is not a row of 2 values"):
        model.fit(X, [[0, 1]] * 49 + [[1]])


def test_a_model_of_one_target_finds_it_among_several_or_says_so():
    X, _ = customers(50, 0)
    model = TabularClassifier("fast", epochs=1).fit(X, labels(X).risk)
    assert model.update(X, labels(X)).score(X, labels(X)) == model.score(X, labels(X).risk)
    for own in model, TabularRegressor("fast", epochs=1).fit(X, X.debt):
        with pytest.raises(InputError, match="2 columns; training had 1"):
            own.calibrate(X, np.ones((50, 2)))


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_target_that_is_no_longer_measured_keeps_its_intervals():
    X, rng = customers(600, 0)
    Y = pd.DataFrame({"a": X.income, "b": X.debt[:300]}) + rng.normal(size=(600, 2))
    model = TabularRegressor("fast", intervals=True, epochs=2)
    before = model.fit(X, Y, np.arange(1, 601), time=range(600))._model.intervals.positions
    after = model.update(X, Y.assign(b=np.nan))._model.intervals.positions
    assert (after == before).all(axis=1).tolist() == [False, True]


def test_statistics_are_updated_by_targets_with_gaps():
    rng = np.random.default_rng(0)
    codes = rng.integers(12, size=(900, 2))
    X = pd.DataFrame(codes, columns=["job", "site"]).map("v{}".format)
    Y = pd.DataFrame(rng.normal(size=(12, 12, 2))[*codes.T], columns=["a", "b"])
    model = TabularRegressor(hidden_layer_sizes=8, epochs=6).fit(X[:600], Y[:600])
    assert model.columns_[0].derived
    before = model.score(X, Y)
    assert copies(model.update(X[600:], with_gaps(Y[600:])))[0].score(X, Y) > before - 0.05


def test_cross_val_predict_gives_the_probability_of_each_label():
    X, _ = customers(300, 0)
    Y = labels(X) == [True, "safe", 1]
    model = TabularClassifier("fast", n_networks=1, background_rows=0)
    found = cross_val_predict(model, X, Y, cv=2, method="predict_proba")
    assert ((found > 0.5) == Y).mean(axis=0).min() > 0.9


def test_the_reasons_for_a_target_are_drawn_by_its_name_or_position():
    X, _ = customers(200, 0)
    Y = pd.DataFrame({"wealth": X.income, "burden": X.debt})
    found = TabularRegressor("fast", n_networks=1, background_rows=5).fit(X, Y).explain(X[:1])
    for output in "burden", 1:
        ax = plot_reasons(found, output=output, ax=Figure().subplots())
        assert ax.get_xlabel() == "prediction of burden"
    with pytest.raises(InputError, match="only 'wealth', 'burden'"):
        plot_reasons(found, output=2)


def test_a_marker_such_as_9999_is_noticed_in_any_target():
    X, _ = customers(200, 0)
    Y = pd.DataFrame({"wealth": X.income, "burden": X.debt.mask(X.index == 7, 9999)})
    with pytest.warns(briskmlp.DataWarning, match="Target 2 of 2 is '9999' in 1 row.* row 7 "):
        TabularRegressor("fast", n_networks=1, background_rows=0).fit(X, Y)
