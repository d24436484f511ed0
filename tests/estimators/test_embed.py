"""`embed` and `predict --embed`, on every kind of model."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.neighbors import KNeighborsClassifier

import briskmlp
from briskmlp._cli.main import main
from briskmlp._model.ensemble import network_inputs
from briskmlp._network import reference

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X = pl.DataFrame(np.random.default_rng(0).normal(size=(1200, 12)))
Y = (X[:, 0] * X[:, 1] > 0).to_numpy()
MODELS = {
    "tabular": briskmlp.TabularClassifier("fast", hidden_layer_sizes=(32, 32), n_networks=2),
    "wide": briskmlp.TabularRegressor("fast", hidden_layer_sizes=300, epochs=2, n_networks=1),
    "plain": briskmlp.TabularClassifier("plain", hidden_layer_sizes=7, epochs=2),
    "drop-in": briskmlp.MLPRegressor(hidden_layer_sizes=(9, 5), max_iter=3, random_state=0),
}


@pytest.fixture(scope="module")
def models():
    return {name: model.fit(X[:900], Y[:900] * 1) for name, model in MODELS.items()}


def test_neighbours_in_it_are_about_as_accurate_as_the_model(models):
    model = models["tabular"]
    found, raw = (
        KNeighborsClassifier(15).fit(rows[:900], Y[:900]).score(rows[900:], Y[900:])
        for rows in (model.embed(X), X.to_numpy())
    )
    assert found > model.score(X[900:], Y[900:] * 1) - 0.03 > raw


def test_a_wide_layer_keeps_its_distances(models):
    model = models["wide"]._model
    table = models["wide"]._table(X[:60])
    x = network_inputs(model.ensemble.encoder, table)
    whole = reference.forward(model.ensemble.networks[0], x).h[-1]
    assert_allclose(pdist(models["wide"].embed(X[:60])), pdist(whole), rtol=0.3)


def test_a_drop_in_gives_its_last_hidden_layer(models):
    assert_array_equal(models["drop-in"].embed(X), models["drop-in"].hidden_activations(X)[1])


@pytest.mark.parametrize(("name", "width"), [*zip(MODELS, (32, 128, 7, 5), strict=True)])
def test_it_is_the_same_however_it_is_asked_for(models, name, width, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    briskmlp.save(model := models[name], "m.mlp")
    wanted = model.embed(X)
    assert wanted.shape == (len(X), width)
    assert_array_equal(briskmlp.load("m.mlp").embed(X), wanted)
    assert_allclose(model.embed(X[700:701]), wanted[700:701], atol=1e-6)
    record = X.row(5, named=True)
    assert_allclose(briskmlp.load_predictor("m.mlp").embed(record), wanted[5:6], atol=1e-6)
    for rows in (40, 0):
        X[:rows].write_parquet("X.parquet")
        assert main(["predict", "m.mlp", "X.parquet", "--embed", "-o", "out.parquet"]) == 0
        written = pl.read_parquet("out.parquet")
        assert written.columns == ["prediction", *(f"embedding_{at}" for at in range(width))]
        assert_allclose(written[:, 1:].to_numpy(), wanted[:rows], atol=1e-6)


def test_a_model_of_several_labels_embeds_after_an_update():
    labels = pl.DataFrame({"same": Y, "high": X[:, 2] > 0})
    model = briskmlp.TabularClassifier("fast", hidden_layer_sizes=6, epochs=2, n_networks=2)
    before = model.fit(X[:200], labels[:200]).embed(X[:9])
    after = model.update(X[200:400], labels[200:400]).embed(X[:9])
    assert before.shape == after.shape == (9, 6)
    assert np.isfinite(after).all()
    assert (before != after).any()


def test_a_model_with_no_hidden_layer_is_refused():
    for model in (
        briskmlp.MLPClassifier((), max_iter=1),
        briskmlp.TabularClassifier("fast", hidden_layer_sizes=(), epochs=1, n_networks=1),
    ):
        with pytest.raises(briskmlp.InputError, match="hidden layer"):
            model.fit(X[:50], Y[:50]).embed(X)
