"""`explain`, the background that a model carries, importances and plots, as users meet them."""

import io
import pickle
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.feature_selection import RFE, SelectFromModel

import briskmlp
from briskmlp import InputError, TabularClassifier, TabularRegressor
from briskmlp._saving import container
from briskmlp.plots import plot_reasons, plot_reasons_summary

SMALL = {"preset": "fast", "hidden_layer_sizes": (16, 16), "epochs": 30, "background_rows": 30}


@pytest.fixture(scope="module")
def X():
    rng, rows = np.random.default_rng(0), 400
    return pd.DataFrame(
        {
            "id": [f"c{row}" for row in range(rows)],
            "$income$": rng.normal(50_000, 10_000, rows),
            "plan": rng.choice(np.array(["basic", "pro", None]), rows),
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D"),
            "noise": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows)),
        }
    )


@pytest.fixture(scope="module")
def y(X):
    return (X["$income$"] / 100 + 100 * (X["plan"] == "pro")).to_numpy()


@pytest.fixture(scope="module")
def regressor(X, y):
    return TabularRegressor(**SMALL, ignore=["id"]).fit(X, y)


@pytest.fixture(scope="module")
def classifiers(X, y):
    labels = (np.where(y > 530, "yes", "no"), np.array(["a", "b", "c"])[np.digitize(y, [480, 580])])
    return [TabularClassifier(**SMALL, ignore=["id"]).fit(X, own) for own in labels]


def saved(model):
    briskmlp.save(model, file := io.BytesIO())
    return file.getvalue()


def test_values_are_in_the_users_names_and_units(regressor, X, y):
    found = regressor.explain(X[:20])
    assert found.feature_names == list(X)
    assert found.base_values + found.values.sum(axis=1) == pytest.approx(regressor.predict(X[:20]))
    assert found.base_values == pytest.approx(regressor.predict(X).mean(), abs=0.03 * y.std())
    income = X["$income$"]
    assert found.values[:, 1] == pytest.approx((income[:20] - income.mean()) / 100, abs=35)
    assert not found[:, "id"].values.any()
    row = int(X["plan"].notna().argmax())
    day = f"{X['joined'][row]:%Y-%m-%d}"
    assert found.data[row, :4].tolist() == [*X.iloc[row, :3], day]
    assert (regressor.explain(X[:20].iloc[:, :0:-1]).values == found.values).all()


def test_classes_and_targets_have_shaps_shapes(classifiers, X, y):
    two, three = classifiers
    both = TabularRegressor(**SMALL | {"epochs": 2}, ignore=["id"]).fit(X, np.c_[y, -y])
    for model, predictions in [
        (two, two.predict_proba(X[:4])[:, 1]),
        (three, three.predict_proba(X[:4])),
        (both, both.predict(X[:4])),
    ]:
        found = model.explain(X[:4])
        assert found.shape == (4, 5, *predictions.shape[1:])
        assert found.base_values + found.values.sum(axis=1) == pytest.approx(predictions)
    one = (found := three.explain(X[:4]))[2, ["plan", "noise"], "b"]
    assert (one.values == found.values[2, [2, 4], 1]).all()
    assert (one.base_values, one.feature_names) == (found.base_values[2, 1], ["plan", "noise"])


def test_a_row_is_explained_alike_in_any_company_and_after_loading(regressor, X):
    values = regressor.explain(X[:70]).values
    loaded = briskmlp.load(io.BytesIO(saved(regressor))).set_params(n_jobs=1)
    assert (loaded.explain(X[69::-1]).values == values[::-1]).all()
    assert (pickle.loads(pickle.dumps(regressor)).explain(X[5:6]).values == values[5]).all()


def test_a_given_background_sets_the_base(regressor, X):
    for background in X[7:8], pd.concat([X, X]):
        found = regressor.explain(X[7:9], background)
        assert found.base_values == pytest.approx(regressor.predict(background).mean())
    assert not regressor.explain(X[7:8], X[7:8]).values.any()
    for unusable in X[:0], X.drop(columns="plan"):
        with pytest.raises(InputError, match="background"):
            regressor.explain(X[:1], unusable)


def test_the_background_follows_the_weights(regressor, X, y):
    weights = np.where(X["plan"] == "pro", 50.0, 1.0)
    model = clone(regressor).fit(X, y, weights)
    mean = np.average(model.predict(X), weights=weights)
    assert model.explain(X[:1]).base_values == pytest.approx(mean, abs=0.03 * y.std())


def test_a_model_without_a_background_holds_no_rows_and_asks_for_some(regressor, X, y):
    bare = clone(regressor).set_params(background_rows=0, epochs=1).fit(X, y)
    assert b"background/" in saved(regressor)
    assert b"background/" not in saved(bare)
    old = briskmlp.load(Path(__file__).parents[1] / "fixtures/version_1/table_values.mlp")
    assert not hasattr(bare, "feature_importances_")
    assert not hasattr(old, "feature_importances_")
    with pytest.raises(InputError, match="background="):
        bare.explain(X[:2])
    assert bare.explain(X[:2], X[:9]).values.any()


def test_a_background_that_does_not_fit_the_model_is_refused(regressor):
    _, description, tensors = container.read(io.BytesIO(saved(regressor)))
    tensors["model/background/columns/noise/numbers"] = np.zeros(3)
    container.write(file := io.BytesIO(), description, tensors)
    with pytest.raises(InputError, match="background"):
        briskmlp.load(io.BytesIO(file.getvalue()))


def test_a_text_and_a_list_are_one_column_each():
    rng = np.random.default_rng(0)
    mood, vectors = rng.choice(["good", "bad"], 200), rng.normal(size=(200, 4))
    texts = [f"a {word} day number {row % 7}" for row, word in enumerate(mood)]
    X = pd.DataFrame({"note": texts, "vector": list(vectors), "noise": rng.normal(size=200)})
    model = TabularRegressor(**SMALL, text=["note"], numeric=["vector"])
    model.fit(X, 3 * (mood == "good") + vectors[:, 2] / 2)
    found = briskmlp.load(io.BytesIO(saved(model))).explain(X[:20])
    assert (found.values == model.explain(X[:20]).values).all()
    assert ((found.values[:, 0] > 0) == (mood[:20] == "good")).all()
    assert np.corrcoef(found.values[:, 1], vectors[:20, 2])[0, 1] > 0.8


def test_importances_select_features_and_leave_the_model_as_it_was(regressor, X, y):
    before = dict(vars(regressor))
    importances = regressor.feature_importances_
    assert vars(regressor).keys() == before.keys()
    assert (importances.sum(), importances[0]) == pytest.approx((1, 0))
    assert np.argsort(-importances)[:2].tolist() == [1, 2]
    assert not hasattr(TabularRegressor(), "feature_importances_")
    numbers = np.random.default_rng(0).normal(size=(200, 4))
    for selector in SelectFromModel(TabularRegressor(**SMALL)), RFE(TabularRegressor(**SMALL)):
        selector.fit(numbers, numbers[:, 1] - numbers[:, 3])
        assert selector.get_support(indices=True).tolist() == [1, 3]


@pytest.mark.parametrize("kind", [TabularRegressor, TabularClassifier])
def test_a_model_with_nothing_to_learn_has_no_reasons(kind):
    for X, y in (np.ones((20, 2)), np.arange(20) % 2), (np.arange(40.0).reshape(20, 2), [1] * 20):
        model = kind(**SMALL | {"epochs": 1}).fit(X, y)
        assert not model.explain(X[:2]).values.any()
        assert model.feature_importances_.tolist() == [0, 0]


def test_the_plots_show_the_values(regressor, classifiers, X):
    found = regressor.explain(X[:30])
    ax = plot_reasons(found, 3, max_columns=2, ax=Figure().subplots())
    ax.figure.savefig(io.BytesIO())
    first, _, rest = ax.patches
    assert first.get_x() + first.get_width() == pytest.approx(regressor.predict(X[3:4])[0])
    assert rest.get_x() == pytest.approx(found.base_values[3])
    ax = plot_reasons_summary(found, ax=Figure().subplots())
    name = ax.get_yticklabels()[0]
    assert (name.get_text(), name.get_parse_math()) == ("$income$", False)
    assert (ax.collections[0].get_offsets()[:, 0] == found.values[:, 1]).all()
    of_three, predicted = classifiers[1].explain(X[:3]), classifiers[1].predict(X[:3])
    assert plot_reasons(of_three[1], ax=ax).get_xlabel() == f"probability of {predicted[1]}"
    assert plot_reasons_summary(of_three, output="c", ax=ax).get_xlabel().endswith("of c")
    with pytest.raises(InputError, match="row=0"):
        plot_reasons(found)
    with pytest.raises(InputError, match="only 'a'"):
        plot_reasons(of_three, 0, output="d")


def test_shaps_plots_take_the_result_as_it_is(classifiers, X):
    found, of_three = (model.explain(X[:15]) for model in classifiers)
    shap = pytest.importorskip("shap", reason="shap is not installed")
    mpl.use("agg")
    for plot, argument in [
        (shap.plots.waterfall, found[0]),
        (shap.plots.waterfall, of_three[0, :, 1]),
        (shap.plots.bar, found),
        (shap.plots.bar, found[0]),
        (shap.plots.violin, found),
        (shap.plots.beeswarm, pickle.loads(pickle.dumps(found))),
        (shap.plots.scatter, found[:, "plan"]),
        (shap.plots.scatter, found[:, found.abs.mean(0).argsort[-1]]),
    ]:
        plot(argument, show=False)
        assert mpl.pyplot.gcf().axes[0].has_data()
        mpl.pyplot.close("all")
    assert "$income$" in shap.plots.force(found[0]).html()
