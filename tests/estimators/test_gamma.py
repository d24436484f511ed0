"""The gamma loss, wherever a loss can be named."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import GammaRegressor
from sklearn.metrics import mean_gamma_deviance

import briskmlp
from briskmlp._cli.main import main


@pytest.fixture(scope="module")
def claims():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 2)), columns=["a", "b"])
    return X, rng.gamma(4, np.exp(X.a / 2) / 4)


@pytest.fixture(scope="module")
def model(claims):
    X, y = claims
    return briskmlp.TabularRegressor("fast", loss="gamma").fit(X, 900 * y)


def test_with_no_hidden_layer_the_drop_in_is_a_gamma_glm(claims):
    options = {"hidden_layer_sizes": (), "solver": "lbfgs", "alpha": 0, "tol": 1e-8}
    ours = briskmlp.MLPRegressor("gamma", random_state=0, **options).fit(*claims)
    theirs = GammaRegressor(alpha=0, tol=1e-8).fit(*claims)
    np.testing.assert_allclose(ours.coefs_[0].ravel(), theirs.coef_, atol=1e-4)
    X, y = claims
    assert 2 * ours.loss_ == pytest.approx(mean_gamma_deviance(y, ours.predict(X)))
    assert briskmlp.check_gradients(ours, X[:5], y[:5])
    assert "y / g" in repr(briskmlp.trace(ours, X[:1], y[:1]))


def test_the_tabular_model_finds_the_mean_and_is_judged_by_the_deviance(claims, model):
    X, y = claims
    predicted, truth = model.predict(X), 900 * np.exp(X.a / 2)
    assert np.abs(np.log(predicted / truth)).mean() < 0.12
    assert predicted.sum() == pytest.approx(900 * y.sum(), rel=0.02)
    deviance = briskmlp.evaluate(model, X, 900 * y).metrics["deviance"]
    assert deviance == pytest.approx(mean_gamma_deviance(900 * y, predicted))


def test_its_file_and_its_graph_predict_the_same(claims, model, tmp_path):
    runtime, (X, _) = pytest.importorskip("onnxruntime"), claims
    briskmlp.save(model, path := tmp_path / "m.mlp")
    assert briskmlp.load(path).loss == "gamma"
    np.testing.assert_allclose(briskmlp.load_predictor(path).predict(X), model.predict(X), 1e-4)
    briskmlp.to_onnx(model, path := tmp_path / "m.onnx")
    [found] = runtime.InferenceSession(path).run(None, {c: X[[c]].to_numpy() for c in X})
    np.testing.assert_allclose(found.ravel(), model.predict(X), 1e-4)


@pytest.mark.parametrize("kind", [briskmlp.MLPRegressor, briskmlp.TabularRegressor])
def test_a_target_of_zero_is_refused(claims, kind):
    with pytest.raises(briskmlp.InputError, match="zero or negative"):
        kind(loss="gamma").fit(claims[0], np.arange(500.0))


def test_the_command_line_takes_it(claims, tmp_path, capsys):
    claims[0].assign(cost=claims[1]).to_csv(path := tmp_path / "t.csv", index=False)
    flags = ["--target", "cost", "--loss", "gamma", "--preset", "fast", "--json"]
    assert main(["train", str(path), *flags]) == 0
    assert json.loads(capsys.readouterr().out)["loss"] == "gamma"
