"""Training a fitted model on, without its old rows."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import briskmlp
from briskmlp import InputError, TabularClassifier, TabularRegressor
from briskmlp._model.forward import numpy_forward
from briskmlp._training.growth import grown
from briskmlp._training.trainer import LearnerGroup
from tests.estimators.test_decisions import assert_monotone, copies, customers

pytestmark = pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")


def rows(count, seed, plans=("gold", "basic", "trial")):
    X, rng = customers(count, seed)
    X["plan"] = rng.choice(plans, count)
    mean = np.sin(6 * X.income) + 2 * X.debt + X.plan.map({"gold": 1, "new": -2}).fillna(0)
    return X, mean + 0.3 * rng.normal(size=count), mean


def error(model, X, _, mean):
    return np.sqrt(np.mean((model.predict(X) - mean) ** 2))


@pytest.fixture(scope="module")
def original():
    return TabularRegressor("fast", intervals=True).fit(*rows(600, 0)[:2])


@pytest.fixture
def model(original):
    return copies(original)[0]


def test_more_rows_help_and_the_record_counts_them(model):
    test = rows(2000, 9)
    before = error(model, *test)
    assert model.update(*rows(1800, 1)[:2]) is model
    assert error(copies(model)[0], *test) < 0.85 * before
    low, high = model.predict_interval(test[0]).T
    assert np.mean((low <= test[1]) & (test[1] <= high)) == pytest.approx(0.9, abs=0.04)
    assert (model._model.training.rows, model._model.training.updates) == (2400, 1)


def test_ten_small_updates_do_not_decay(model):
    test = rows(2000, 99)
    before = error(model, *test)
    for seed in range(1, 11):
        model.update(*rows(30, seed)[:2])
    assert error(model, *test) < 1.05 * before


@pytest.mark.filterwarnings("error")
def test_a_new_level_is_learned_and_the_old_ones_are_kept(model):
    model.update(*rows(300, 1, ["new"])[:2])
    assert error(model, *rows(500, 8, ["new"])) < 0.3
    assert error(model, *rows(500, 9)) < 0.2


@pytest.mark.parametrize(("before", "added"), [(2, 1), (3, 2), (2, 9), (7, 4), (12, 3), (40, 5)])
@pytest.mark.parametrize("preset", ["fast", "plain"])
def test_room_for_new_levels_changes_no_prediction(before, added, preset):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({name: [f"v{n % before}" for n in rng.permutation(130)] for name in "ab"})
    model = TabularRegressor(preset, epochs=2).fit(X.assign(x=rng.normal(size=130)), range(130))
    X = pd.DataFrame({name: [f"v{n % (before + added)}" for n in range(200)] for name in "ab"})
    old, table = model._model.ensemble, model._read(model._model.schema, X.assign(x=9.0))
    new, forward = grown(old, table, ()), numpy_forward
    assert [category.n_codes for category in new.encoder.categories] == [before + added] * 2
    assert_allclose(new.outputs(table, forward), old.outputs(table, forward), atol=1e-5)


def test_monotone_promises_hold_against_the_new_rows():
    model = TabularRegressor("fast", monotone={"debt": 1}).fit(*rows(200, 0)[:2])
    X, y, _ = rows(600, 1)
    assert_monotone(model.update(X, y - 9 * np.maximum(X.debt - 0.7, 0)).predict, "debt", 1)


def test_classes_are_kept_and_a_new_one_is_refused_by_name():
    (X, _, mean), (test, _, truth) = rows(600, 0), rows(1000, 9)
    names = np.array(["low", "middle", "high"])
    y, wanted = names[np.digitize(mean, [0.7, 1.8])], names[np.digitize(truth, [0.7, 1.8])]
    model = TabularClassifier("fast").fit(X[:400], y[:400])
    before = model.score(test, wanted)
    with pytest.raises(InputError, match="training did not: 'other'"):
        model.update(X[:9], ["other"] * 9)
    only = np.flatnonzero(y[400:] == "low") + 400
    assert model.update(X.iloc[only], y[only]).score(test, wanted) > before - 0.03


def test_an_interrupted_update_leaves_the_model_as_it_was(model, original, monkeypatch):
    def interrupted(run, report):
        raise KeyboardInterrupt

    monkeypatch.setattr(LearnerGroup, "train", interrupted)
    X, y, _ = rows(50, 1)
    with pytest.raises(KeyboardInterrupt):
        model.update(X, y)
    assert_array_equal(model.predict(X), original.predict(X))


def test_an_update_follows_the_latest_rows():
    X, y, _ = rows(1500, 0)
    X, y = X.assign(day=np.arange(1500) // 5), y + 2 * (np.arange(1500) >= 900) * X.noise
    model = TabularRegressor("fast").fit(X[:900], y[:900], time="day")
    assert model.update(X[900:1200], y[900:1200]).score(X[1200:], y[1200:]) > 0.85
    assert float(model._model.training.span[1]) >= 239


@pytest.mark.parametrize("release", ["release_1", "release_2"])
def test_released_files_update(release):
    folder = Path(__file__).parents[1] / "fixtures" / release
    X, updated = briskmlp.read_table(folder / "plain.csv"), 0
    for model in map(briskmlp.load, sorted(folder.glob("*.mlp"))):
        if isinstance(model, TabularRegressor) and set(model.feature_names_in_) <= set(X.columns):
            y = model.predict(X)
            assert copies(model.update(X[:60], y[:60]))[0].score(X, y) > 0.9
            updated += 1
    assert updated


def test_an_update_warns_of_strange_rows_and_then_knows_them(model):
    X, y, _ = rows(60, 1)
    X = X.assign(plan=["once", *X.plan[1:]], debt=100 * X.debt, noise=np.nan)
    with pytest.warns(briskmlp.DataWarning, match="'debt' has a value far.*'noise' has no value"):
        model.update(X, y)
    with warnings.catch_warnings(action="error"):
        copies(model)[0].predict(X)
    with pytest.warns(briskmlp.DataWarning, match="not seen in training"):
        model.calibrate(X.assign(plan="never"), y)


def test_a_pooled_level_that_becomes_common_is_learned():
    levels = [f"v{n % 20}" for n in range(200)] + ["rare", "scarce"] * 3
    X, y = pd.DataFrame({"a": levels}), np.random.default_rng(0).normal(size=206)
    model = TabularRegressor("fast").fit(X, y)
    model.update(X.assign(a=["scarce", "v1"] * 103), y + [2, 0] * 103)
    assert np.diff(model.predict({"a": ["rare", "scarce"]})) > 0.5


def test_a_small_plain_network_gains_from_an_update():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]
    model = TabularRegressor("plain", hidden_layer_sizes=(8, 4), activation="tanh")
    before = model.fit(X[:600], y[:600]).score(X[1200:], y[1200:])
    assert model.update(X[600:1200], y[600:1200]).score(X[1200:], y[1200:]) > before


def test_a_target_that_was_constant_is_refused():
    X, y, _ = rows(30, 0)
    model = TabularRegressor("fast", epochs=1).fit(X, np.ones(30)).update(X, np.ones(30))
    with pytest.raises(InputError, match="constant in training"):
        model.update(X, y)


def test_an_update_keeps_the_levels_that_intervals_supported():
    model = TabularRegressor("fast", intervals=True, epochs=3).fit(*rows(1000, 0)[:2])
    X, y, _ = rows(600, 1)
    assert model.update(X, y).predict_interval(X, 0.99).shape == (600, 2)


def test_times_given_as_values_age_the_old_rows_too():
    X, y, _ = rows(900, 0)
    y += 2 * (np.arange(900) >= 600)
    model = TabularRegressor("fast").fit(X[:600], y[:600], time=np.arange(600))
    assert abs(np.mean(model.update(X[600:], y[600:]).predict(X[600:]) - y[600:])) < 0.4


def test_networks_without_an_embedding_update():
    model = briskmlp.load(Path(__file__).parents[1] / "fixtures/version_1/table_binary.mlp")
    X = pd.DataFrame({column.name: [None] * 5 for column in model.columns_})
    before = model.predict_proba(X)
    assert_allclose(model.update(X, model.predict(X)).predict_proba(X), before, atol=0.05)
