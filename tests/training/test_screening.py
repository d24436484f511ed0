"""Screening, by which networks do without features that would distract them."""

import io

import numpy as np
import polars as pl
import pytest

import briskmlp
from briskmlp import TabularRegressor
from briskmlp._cli.main import main
from briskmlp._training import presets, source
from briskmlp._training.recipe import Recipe
from briskmlp._training.screening import Screen

pytestmark = pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")
SMALL = {"hidden_layer_sizes": (16,), "epochs": 25}


def screen_of(numbers, codes, y, weights=None):
    x = np.hstack([numbers, 0 * numbers, codes]).astype(np.float32)
    weights = np.ones(len(y)) if weights is None else weights
    return Screen(x, numbers.shape[1], y[:, None], weights, np.arange(len(y)))


def test_slopes_bumps_levels_and_masked_features_are_kept_and_noise_is_not():
    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=(2000, 40)), rng.integers(5, size=(2000, 10))
    y = 10 * x[:, 0] + 0.4 * x[:, 1] + 2 * (abs(x[:, 2]) < 0.3) + (codes[:, 0] == 3)
    screen = screen_of(x, codes, y + 0.3 * rng.normal(size=2000))
    assert not screen.irrelevant()[[0, 1, 2, 40]].any()
    assert screen.irrelevant().sum() >= 40
    assert np.flatnonzero(~screen.overshadowed()).tolist() == [0]
    assert not screen_of(x, codes, x[:, 0] + x[:, 1]).overshadowed().any()


def test_weights_say_which_rows_count():
    x, is_early = np.random.default_rng(0).normal(size=(2000, 2)), np.arange(2000) < 1000
    y = np.where(is_early, x[:, 0], x[:, 1])
    screen = screen_of(x, x[:, :0], y, np.where(is_early, 2, 1e-6))
    assert screen.irrelevant().tolist() == [False, True]


def distracted(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 30))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=rows)


def unread_share(model):
    """Of the numbers, whose scaled values are the first inputs."""
    ensemble = model._model.ensemble
    count = len(ensemble.encoder.numbers)
    return np.mean([each.parameters["scales"][:count] == 0 for each in ensemble.networks])


def test_noise_is_ignored_by_one_model_at_any_thread_count():
    (X, y), (X_new, y_new) = distracted(300, 0), distracted(300, 1)
    one, two = (TabularRegressor(n_jobs=n, **SMALL).fit(X, y) for n in (1, 2))
    np.testing.assert_array_equal(one.predict(X_new), two.predict(X_new))
    assert unread_share(one) > 0.7
    assert one.score(X_new, y_new) > 0.9
    briskmlp.save(one, file := io.BytesIO())
    loaded = briskmlp.load(io.BytesIO(file.getvalue()))
    np.testing.assert_array_equal(loaded.predict(X_new), one.predict(X_new))
    assert loaded.update(*distracted(100, 2)).score(X_new, y_new) > 0.9


def test_each_target_keeps_its_columns_and_so_does_a_constraint():
    X, y = distracted(300, 0)
    model = TabularRegressor(monotone={5: 1}, **SMALL).fit(X, np.c_[y, X[:, 2]])
    assert unread_share(model) > 0.6
    for network in model._model.ensemble.networks:
        assert network.weights[0][[0, 1, 2, 5]].any(axis=1).all()


def test_columns_that_matter_only_together_are_kept():
    X = np.random.default_rng(0).normal(size=(700, 4))
    y = X[:, 0] + 2 * np.sign(X[:, 1]) * np.sign(X[:, 2])
    assert TabularRegressor(**SMALL).fit(X[:380], y[:380]).score(X[380:], y[380:]) > 0.5


@pytest.mark.parametrize(("sampled", "is_screened"), [(500, True), (200, False)])
def test_streamed_rows_are_screened_unless_the_sample_is_a_small_part(
    sampled, is_screened, tmp_path, monkeypatch
):
    monkeypatch.setattr(source, "_SAMPLE_ROWS", (sampled, sampled))
    small = Recipe((16,), 100, 64, 0.1)
    monkeypatch.setattr(presets, "_base_recipe", lambda *_: small)
    monkeypatch.chdir(tmp_path)
    X, y = distracted(700, 0)
    pl.DataFrame(X).with_columns(y=y).write_parquet("t.parquet")
    main(["train", "t.parquet", "--target", "y", "--stream", "-o", "m.mlp"])
    assert (unread_share(briskmlp.load("m.mlp")) > 0.7) == is_screened
