"""Derived columns, and the search in which held-out rows choose them."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import briskmlp
from briskmlp import TabularClassifier, TabularRegressor
from briskmlp._derived.features import narrowed, widened
from briskmlp._derived.statistics import Codebook, fit_statistics
from briskmlp._export.estimators import TOLERANCE, onnx_difference
from briskmlp._model.encoder import Encoder
from briskmlp._model.target import RegressionTarget
from briskmlp._network import reference
from briskmlp._table.cells import Objects
from briskmlp._table.features import Category, Number
from briskmlp._table.table import Table
from briskmlp._training.recipe import Recipe

pytestmark = pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")
SMALL = {"hidden_layer_sizes": (24, 24)}


def accounts(rows, seed):
    """The signal is in a narrow difference of two wide columns, and in a cross of two codes."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(20, 12))
    shop, item = rng.integers(20, size=rows), rng.integers(12, size=rows)
    assets, gap = rng.lognormal(8, 2, rows), rng.normal(size=rows)
    X = pd.DataFrame(
        {
            "assets": assets,
            "debts": assets - gap,
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            "shop": [f"s{code}" for code in shop],
            "item": 37 * item % 101,
        }
    )
    return X, 2 * np.tanh(gap) + effects[shop, item] + 0.3 * rng.normal(size=rows)


@pytest.fixture(scope="module")
def model():
    return TabularRegressor(n_jobs=2, **SMALL).fit(*accounts(2000, 0))


def test_what_a_network_finds_poorly_is_derived_and_shown(model):
    derived = {column.name: column.derived for column in model.columns_}
    assert "assets - debts" in set(derived["assets"]) & set(derived["debts"])
    assert "mean target by shop & item" in derived["item"]
    assert model.score(*accounts(1000, 1)) > 0.8


def test_derived_columns_travel(model, tmp_path):
    X = accounts(200, 2)[0].astype({"item": float})
    X.loc[:9, "shop"], X.loc[10:19, "item"], X.loc[20:29, "debts"] = "new", 0.5, 0.0
    X.loc[30:39, ["assets", "shop", "item"]] = None
    briskmlp.save(model, file := io.BytesIO())
    loaded = briskmlp.load(io.BytesIO(file.getvalue()))
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert loaded.columns_ == model.columns_
    np.testing.assert_allclose(model.predict(X[35:36]), model.predict(X)[35:36], atol=1e-5)
    pytest.importorskip("onnxruntime")
    briskmlp.to_onnx(model, tmp_path / "model.onnx")
    assert onnx_difference(model, tmp_path / "model.onnx", X) < TOLERANCE


def test_a_search_gives_one_model_at_any_thread_count():
    X, y = accounts(500, 0)
    one, two = (TabularRegressor(n_jobs=n, epochs=8, **SMALL).fit(X, y) for n in (1, 2))
    np.testing.assert_array_equal(one.predict(X), two.predict(X))
    assert any(column.derived for column in one.columns_)


def test_nothing_is_derived_from_a_constrained_column():
    model = TabularRegressor(monotone={"assets": 1}, epochs=8, **SMALL).fit(*accounts(500, 0))
    assert model.columns_[0].derived == ()


def test_pure_noise_gains_nothing():
    (X, _), (X_new, _), rng = accounts(1200, 0), accounts(4000, 1), np.random.default_rng(3)
    y, y_new = rng.random(1200) < 0.5, rng.random(4000) < 0.5
    model = TabularClassifier(**SMALL).fit(X, y)
    p = model.predict_proba(X_new)[:, 1]
    assert not any(column.derived for column in model.columns_)
    assert min(model.validation_loss_curve_) > np.log(2) - 0.015
    assert log_loss(y_new, p) < np.log(2) + 0.01
    assert roc_auc_score(y_new, p) == pytest.approx(0.5, abs=0.04)


def test_no_target_reaches_its_own_fold_or_the_network_that_holds_it_out():
    rng = np.random.default_rng(0)
    codes, folds, y = rng.integers(30, size=400), np.arange(400) % 5, rng.normal(size=(400, 1))
    table, book = Table({"code": codes.astype(float)}, 400), Codebook("code", whole=(*range(30),))

    def columns(targets, held):
        learned = fit_statistics(
            [(book, book)], table, targets, np.ones(400), folds, [], np.arange(1)
        )
        return np.array(list(learned.cross_fitted(held)))

    changed = np.where(folds[:, None] == 2, y + 50, y)
    np.testing.assert_allclose(columns(changed, 2), columns(y, 2), atol=1e-6)
    difference = np.abs(columns(changed, 0) - columns(y, 0))
    assert difference[:, folds == 2].max() < 1e-6 < difference[:, folds == 1].max()


@pytest.mark.parametrize("is_whole", [True, False])
def test_updated_statistics_are_near_those_of_all_rows(is_whole):
    rng = np.random.default_rng(0)
    codes = np.r_[2 * rng.integers(1, 6, 600), rng.integers(11, size=598), 20, 20]
    y = (codes + rng.normal(size=1200))[:, None]
    y = np.concatenate([half - half.mean() for half in np.split(y, 2)])
    values = codes.astype(float) if is_whole else Objects(list(map(str, codes)))
    table, old, new = Table({"code": values}, 1200), np.arange(600), np.arange(600, 1200)

    def fitted(rows):
        seen = np.unique(codes[rows][codes[rows] < 20])
        book = Codebook("code", tuple(map(str, seen)))
        book = Codebook("code", (), tuple(seen.astype(float)), 1.0) if is_whole else book
        rest = np.ones(len(rows)), rows % 5, [], np.arange(1)
        return fit_statistics([(book, book)], table.take(rows), y[rows], *rest).derivation

    updated = fitted(old).updated(table.take(new), y[new], np.ones(600), 600)
    counts, means = updated.columns(table)
    wanted = fitted(np.arange(1200)).columns(table)
    np.testing.assert_allclose(np.expm1(counts), np.expm1(wanted[0]) / 2, rtol=1e-4)
    np.testing.assert_allclose(means, wanted[1], atol=0.03)
    assert means[:-2].all()
    assert not means[-2:].any()  # two rows are too few for a key
    assert updated.is_sound({"code": "numeric" if is_whole else "categorical"})


@pytest.mark.parametrize("waves", [0, 4])
def test_a_widened_network_is_the_same_function(waves):
    rng = np.random.default_rng(0)
    numbers = [
        Number(name, "value", 0, 1, (-1.0, 0.0, 2.0) * (name != "c"), -3, 3) for name in "abcd"
    ]
    categories = (Category("a", "missing", (None, "present")),)
    own, wider = (
        Encoder((numbers[0], *numbers[2:]), categories),
        Encoder(tuple(numbers), categories),
    )
    table = Table({name: rng.normal(size=50) for name in "abcd"}, 50)
    recipe, target = (
        Recipe((5,), 1, 1, 0.1, frequencies=waves),
        RegressionTarget((0,), (1,), (0,), (1,)),
    )
    network = recipe.first_network(
        recipe.architecture(own, target), own.encode(table), np.arange(table.height), rng
    )
    np.testing.assert_allclose(
        reference.forward(widened(network, own, wider), wider.encode(table)).z,
        reference.forward(network, own.encode(table)).z,
        atol=1e-6,
    )

    x, shape = wider.encode(table), recipe.architecture(wider, target)
    screened = replace(recipe, ignored=(1, 2)).first_network(shape, x, np.arange(len(x)), rng)
    assert narrowed(screened).architecture.embedding.bins == (2, 0, 0, 2)
    np.testing.assert_allclose(
        reference.forward(narrowed(screened), x).z, reference.forward(screened, x).z, atol=1e-6
    )
