"""The same seed gives scikit-learn's model."""

import inspect

import numpy as np
import pytest
import scipy.sparse
import sklearn.neural_network as theirs

import briskmlp as ours

pytestmark = pytest.mark.filterwarnings("ignore")
TASKS = ["binary", "classes", "labels", "scalar", "vector", "poisson"]
THEIRS_TAKE_WEIGHTS = "sample_weight" in inspect.signature(theirs.MLPRegressor.fit).parameters
NEWER = "scikit-learn's MLP has losses and weights from 1.7"


def random_case(seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    task, rows = TASKS[seed % len(TASKS)], int(rng.integers(60, 450))
    x = rng.normal(size=(rows, rng.integers(1, 20)))
    signal = x @ rng.normal(size=(x.shape[1], 3)) / 3 + rng.normal(size=(rows, 3)) / 3
    y = {
        "binary": np.where(signal[:, 0] > 0, "yes", "no"),
        "classes": signal.argmax(axis=1) * 2 + 5,
        "labels": (signal > 0).astype(int),
        "scalar": signal[:, 0],
        "vector": signal,
        "poisson": rng.poisson(np.exp(signal[:, 0] / 2)),
    }[task]
    settings = {
        "hidden_layer_sizes": pick((), 1, (7,), (17, 9), (8, 33, 4)),
        "activation": pick("identity", "logistic", "tanh", "relu"),
        "solver": pick("adam", "sgd", "sgd", "lbfgs"),
        "alpha": pick(0, 1e-4, 0.5),
        "batch_size": pick("auto", 1, 13, 64, 1000),
        "learning_rate": pick("constant", "invscaling", "adaptive"),
        "learning_rate_init": pick(1e-3, 4e-3),
        "power_t": pick(0.1, 0.5),
        "max_iter": pick(1, 4, 9),
        "shuffle": pick(True, False),
        "tol": pick(1e-4, 0.03),
        "momentum": pick(0, 0.5, 0.9),
        "nesterovs_momentum": pick(True, False),
        "early_stopping": pick(True, False),
        "validation_fraction": pick(0.1, 0.3),
        "beta_1": pick(0, 0.9),
        "beta_2": pick(0.9, 0.999),
        "epsilon": pick(1e-8, 1e-3),
        "n_iter_no_change": pick(1, 2, 10),
        "random_state": seed,
    }
    if settings["batch_size"] == 1:
        settings |= {"max_iter": min(settings["max_iter"], 2), "learning_rate_init": 3e-4}
    if task == "binary" and settings["early_stopping"] and not THEIRS_TAKE_WEIGHTS:
        y = y == "yes"  # 1.6 cannot stop early on text labels
    if task == "poisson":
        settings["loss"] = "poisson" if THEIRS_TAKE_WEIGHTS else pytest.skip(NEWER)
    x = pick(x, x, scipy.sparse.csr_matrix(x * (np.abs(x) > 0.7)))
    name = "MLPClassifier" if task in TASKS[:3] else "MLPRegressor"
    models = [getattr(library, name)(**settings) for library in (ours, theirs)]
    weights = pick(None, rng.uniform(0.2, 3, rows))
    return models, x, y, {"sample_weight": weights} if THEIRS_TAKE_WEIGHTS else {}


def assert_same_model(mine, reference, x):
    pairs = zip(
        mine.coefs_ + mine.intercepts_, reference.coefs_ + reference.intercepts_, strict=True
    )
    for actual, expected in pairs:
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6)
    for name in "n_iter_", "t_", "n_layers_", "n_outputs_", "out_activation_", "n_features_in_":
        assert getattr(mine, name) == getattr(reference, name), name
    for name in (
        "loss_",
        "loss_curve_",
        "best_loss_",
        "validation_scores_",
        "best_validation_score_",
    ):
        assert hasattr(mine, name) == hasattr(reference, name), name
        assert getattr(mine, name, None) == pytest.approx(getattr(reference, name, None), abs=1e-6)
    if hasattr(reference, "predict_proba"):
        np.testing.assert_array_equal(mine.predict(x), reference.predict(x), strict=True)
        np.testing.assert_allclose(mine.predict_proba(x), reference.predict_proba(x), atol=1e-6)
    else:
        np.testing.assert_allclose(mine.predict(x), reference.predict(x), atol=1e-6, strict=True)


@pytest.mark.parametrize("seed", range(150))
def test_fit(seed):
    models, x, y, weights = random_case(seed)
    assert_same_model(*(model.fit(x, y, **weights) for model in models), x)


@pytest.mark.parametrize("seed", range(200, 236))
def test_warm_start_and_then_partial_fit(seed):
    models, x, y, weights = random_case(seed)
    for model in models:
        solver = "adam" if model.solver == "lbfgs" else model.solver
        model.set_params(warm_start=True, n_iter_no_change=30, solver=solver)
        model.fit(x, y, **weights).fit(x, y, **weights)
        if not model.early_stopping:
            model.partial_fit(x[:40], y[:40]).partial_fit(x[20:], y[20:])
    assert_same_model(*models, x)


@pytest.mark.skipif(not THEIRS_TAKE_WEIGHTS, reason=NEWER)
@pytest.mark.parametrize("name", ["MLPClassifier", "MLPRegressor"])
def test_their_parameters_come_first_with_their_defaults(name):
    mine, reference = (
        [
            (p.name, p.kind, p.default)
            for p in inspect.signature(getattr(library, name)).parameters.values()
        ]
        for library in (ours, theirs)
    )
    assert mine[: len(reference)] == reference
    assert {kind for _, kind, _ in mine[len(reference) :]} == {inspect.Parameter.KEYWORD_ONLY}
