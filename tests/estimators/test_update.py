"""Training a fitted model on, without its old rows."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import briskmlp
from briskmlp import InputError, TabularClassifier, TabularRegressor
from briskmlp._training.growth import grown
from briskmlp._training.trainer import Run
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
    new, forward = grown(old, table, ()), briskmlp._model.forward.numpy_forward
    assert [c.n_codes for c in new.encoder.categories] == [
        c.n_codes + added for c in old.encoder.categories
    ]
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

    monkeypatch.setattr(Run, "train", interrupted)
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
