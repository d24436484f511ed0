"""Awkward input to MLPClassifier and MLPRegressor either works or gets one clear error."""

import copy
import pickle
import random
import signal
import subprocess
import sys
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn.neural_network as theirs
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.utils._param_validation import InvalidParameterError

from briskmlp import DataWarning, InputError, load, save
from tests.estimators.mlp_cases import (
    BINARY,
    RARE,
    STRICT,
    VALUES,
    WORDS,
    X,
    assert_same_weights,
    classifier,
    regressor,
    weights_of,
)

pytestmark = STRICT


def test_a_new_rate_between_partial_fits_is_used_with_the_old_moments():
    start = regressor(batch_size=400).partial_fit(X, VALUES).partial_fit(X, VALUES)

    def step(model, rate):
        moved = model.set_params(learning_rate_init=rate).partial_fit(X, VALUES)
        return weights_of(moved) - weights_of(start)

    usual = step(copy.deepcopy(start), 0.02)
    assert_allclose(step(copy.deepcopy(start), 0.002), usual / 10, atol=1e-12)
    assert not np.allclose(np.abs(usual), 0.02, rtol=0.01)  # as Adam's first step would be


CHANGES = {
    "solver": ["adam", "sgd", "lbfgs"],
    "momentum": [0, 0.9],
    "nesterovs_momentum": [True, False],
    "learning_rate": ["constant", "adaptive", "invscaling", "epoch_decay", "cosine"],
    "early_stopping": [True, False, False],
    "scoring": [None, "loss"],
    "warm_start": [True, True, False],
    "hidden_layer_sizes": [(8,), (8,), (3, 2), ()],
    "activation": ["relu", "tanh"],
    "dropout": [0, 0, 0.2],
    "max_iter": [1, 3],
    "n_iter_no_change": [1, 10],
}


def random_call(rng, model):
    """A function that does the same to any twin of `model`."""
    classifies = hasattr(model, "predict_proba")
    rows = slice(*rng.choice([(0, 60), (0, 60), (60, 150)]))
    x = rng.choice([X] * 6 + [X[:, :3], scipy.sparse.csr_array(X), X.astype(np.float32)])[rows]
    y = rng.choice([WORDS] * 5 + [BINARY, X > 0] if classifies else [abs(VALUES)] * 5 + [X**2])[
        rows
    ]
    action = rng.choice(["set", "set", "fit", "validated", "partial", "partial"])
    if action == "partial" and hasattr(model, "partial_fit"):
        labels = np.unique(y) if y.ndim == 1 else range(4)
        return lambda twin: twin.partial_fit(x, y, **{"classes": labels} if classifies else {})
    if action != "set":
        validation = {"X_val": x[:20], "y_val": y[:20]} if action == "validated" else {}
        return lambda twin: twin.fit(x, y, **validation)
    own = {"loss": ["squared_error", "log_loss" if classifies else "poisson"]}
    if classifies:
        own |= {"output_activation": ["auto", "logistic"], "class_weight": [None, "balanced"]}
    changes = {k: rng.choice(v) for k, v in rng.sample(sorted((CHANGES | own).items()), 3)}
    return lambda twin: twin.set_params(**changes)


@pytest.mark.parametrize("seed", range(24))
def test_any_order_of_calls_trains_or_names_the_conflict(seed, tmp_path):
    """A twin that is pickled or saved after every call must do exactly the same."""
    rng = random.Random(seed)
    model = (classifier, regressor)[seed % 2](max_iter=2, learning_rate_init=1e-3, warm_start=True)
    twin, trained = copy.deepcopy(model), 0
    for _ in range(25):
        call, before, coefs = (
            random_call(rng, model),
            pickle.dumps(model),
            vars(model).get("coefs_"),
        )
        try:
            call(model)
        except ValueError as error:
            assert isinstance(error, InputError) or "is expecting" in str(error)  # noqa: PT017
            assert pickle.dumps(model) == before
            continue
        call(twin)
        if not hasattr(model, "coefs_"):
            continue
        trained += model.coefs_ is not coefs
        assert_same_weights(model, twin, atol=0)
        assert np.isfinite(weights_of(model)).all()
        assert len(model.predict(X[:30, : model.n_features_in_])) == 30
        if rng.random() < 0.2:
            save(twin, tmp_path / "twin.mlp")
            twin = load(tmp_path / "twin.mlp")
        twin = pickle.loads(pickle.dumps(twin))
    assert trained


@pytest.mark.parametrize("change", ["X", "y", "weights"])
def test_a_warm_start_on_new_data_counts_patience_afresh(change):
    model = regressor(warm_start=True, max_iter=500, n_iter_no_change=3, learning_rate_init=1e-3)
    weights = np.where(X[:, 2] > 0, 1, 1e-6)
    y = VALUES + 5 * (X[:, 2] <= 0)
    assert model.fit(X, y, weights).n_iter_ < 500
    new = {"X": (-X, y, weights), "y": (X, -y, weights), "weights": (X, y, np.ones(400))}[change]
    assert model.fit(*new).n_iter_ > 20


def test_a_warm_start_with_another_validation_set_is_not_held_to_the_old_score():
    model = regressor(warm_start=True, early_stopping=True, max_iter=2, learning_rate_init=1e-9)
    model.fit(X, VALUES, X_val=X, y_val=VALUES)
    model.fit(X, VALUES, X_val=X, y_val=model.predict(X))  # a score that cannot be beaten
    before = model.score(X, VALUES)
    model.set_params(max_iter=10, learning_rate_init=0.02)
    model.fit(X, VALUES, X_val=X, y_val=VALUES + X[:, 3])
    assert model.score(X, VALUES) > before + 0.05


@pytest.mark.parametrize("options", [{}, {"solver": "lbfgs"}, {"early_stopping": True}])
@pytest.mark.parametrize("zeros", [[200], list(range(0, 201, 2))])
def test_rows_of_weight_zero_are_absent(zeros, options):
    weights, y = np.ones(201), WORDS[:201].copy()
    weights[zeros], y[zeros] = 0, "z"
    kept = weights > 0
    weighted = classifier(batch_size="auto", shuffle=False, **options).fit(X[:201], y, weights)
    without = classifier(batch_size="auto", shuffle=False, **options).fit(X[:201][kept], y[kept])
    assert weighted.classes_.tolist() == ["a", "b", "c"]
    assert_same_weights(weighted, without, atol=1e-8)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_negative_weights_and_counts_are_refused(method):
    one_negative = np.where(np.arange(400) == 7, -1.0, 1.0)
    with pytest.raises(InputError, match=r"sample_weight must not be negative.*row 7"):
        getattr(regressor(), method)(X, VALUES, one_negative)
    with pytest.raises(InputError, match=r"poisson.*row 7"):
        getattr(regressor(loss="poisson"), method)(X, one_negative)


@pytest.mark.parametrize("weights", [np.zeros(400), np.full(400, np.nan), np.ones(3)])
def test_other_unusable_weights(weights):
    with pytest.raises(InputError, match="sample_weight"):
        regressor().fit(X, VALUES, weights)


def test_divergence_stops_at_once_and_leaves_the_model_as_it_was():
    model = regressor(solver="sgd", learning_rate_init=1e3, max_iter=1000)
    with pytest.raises(InputError, match=r"iteration [12]\. Lower learning_rate_init=1000"):
        model.fit(X, VALUES)
    with pytest.raises(NotFittedError):
        model.predict(X)
    before = pickle.dumps(model.set_params(learning_rate_init=1e-3).partial_fit(X, VALUES))
    with pytest.raises(InputError, match="learning_rate_init"):
        model.set_params(learning_rate_init=1e3).partial_fit(X, VALUES)
    assert pickle.dumps(model.set_params(learning_rate_init=1e-3)) == before


@pytest.mark.parametrize(("make", "y"), [(regressor, VALUES), (classifier, RARE)])
def test_a_fit_worse_than_a_constant_warns(make, y):
    with pytest.warns(ConvergenceWarning) as caught:
        model = make(learning_rate_init=1e3, max_iter=2).fit(X, y)
    assert "worse than a constant" in str(caught[-1].message)
    assert "Lower learning_rate_init=1000" in str(caught[-1].message)
    assert {warning.filename for warning in caught} == {__file__}
    assert np.isfinite(model.predict(X)).all()


@pytest.mark.parametrize("solver", ["sgd", "lbfgs"])
def test_an_unfinished_fit_is_not_told_to_slow_down(solver):
    model = regressor(solver=solver, learning_rate_init=1e-5, max_iter=1)
    with pytest.warns(ConvergenceWarning) as caught:
        model.fit(X, VALUES + 50)
    assert "Train for longer" in str(caught[-1].message)
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_clipped_batch_size_warns_at_the_callers_line(method):
    with pytest.warns(UserWarning, match="clipped") as caught:
        getattr(regressor(batch_size=500, tol=10, max_iter=20), method)(X, VALUES)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(("x", "y"), [(X * 1e4, VALUES), (X, VALUES + 1e6)])
def test_unscaled_data_gives_the_same_numbers_and_a_warning(x, y):
    model = regressor(max_iter=3)
    names = theirs.MLPRegressor().get_params()
    with warnings.catch_warnings(record=True, action="always") as caught:
        reference = theirs.MLPRegressor(**{name: getattr(model, name) for name in names}).fit(x, y)
        model.fit(x, y)
    (warning,) = (warning for warning in caught if warning.category is DataWarning)
    assert "TabularRegressor" in str(warning.message)
    assert warning.filename == __file__
    assert_same_weights(model, reference, atol=1e-8)


def test_early_stopping_on_a_rare_class_warns_and_scoring_fixes_it():
    options = {"early_stopping": True, "max_iter": 300, "learning_rate_init": 5e-4}
    with pytest.warns(DataWarning, match='scoring="loss"') as caught:
        flat = classifier(**options).fit(X, RARE)
    assert caught[0].filename == __file__
    fixed = classifier(scoring="loss", **options).fit(X, RARE)
    assert fixed.n_iter_ > flat.n_iter_
    assert roc_auc_score(RARE, fixed.predict_proba(X)[:, 1]) > 0.85


@pytest.mark.parametrize("options", [{}, {"solver": "lbfgs"}, {"early_stopping": True}])
def test_a_single_class_has_one_column(options):
    model = classifier(**options).fit(X, ["only"] * 400)
    assert_array_equal(model.predict_proba(X), np.ones((400, 1)), strict=True)
    assert_array_equal(model.predict_log_proba(X[:1]), [[0]])
    assert set(model.predict(X * 1e6)) == {"only"}


INTERRUPTED_FIT = """
import sys, numpy as np
from briskmlp import MLPRegressor
x = np.random.default_rng(0).normal(size=(5000, 20))
model = MLPRegressor(hidden_layer_sizes=(200, 200), solver=sys.argv[1], max_iter=10**6, tol=0,
                     n_iter_no_change=10**6, callback=lambda model: print("epoch", flush=True))
try:
    model.fit(x, x[:, 0])
except KeyboardInterrupt:
    print("interrupted", flush=True)
    assert model.n_iter_ >= 1 and np.isfinite(model.predict(x)).all()
    model.set_params(solver="adam").partial_fit(x[:500], x[:500, 0])
    print("usable")
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_ctrl_c_is_raised_and_leaves_a_usable_model(solver):
    with subprocess.Popen(
        [sys.executable, "-c", INTERRUPTED_FIT, solver],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell may ignore it
    ) as child:
        try:
            assert child.stdout.readline() == "epoch\n"
            time.sleep(0.05)
            child.send_signal(signal.SIGINT)
            words = child.communicate(timeout=30)[0].split()
        finally:
            child.kill()
    assert [word for word in words if word != "epoch"] == ["interrupted", "usable"]
    assert child.returncode == 0


@pytest.mark.parametrize("moment", ["callback", "scoring"])
def test_ctrl_c_between_epochs_keeps_whole_curves_and_the_best_weights(moment):
    def interrupt(model, *rows):
        if model.n_iter_ == 4:
            raise KeyboardInterrupt
        return model.score(*rows) if rows else False

    model = regressor(early_stopping=True, **{moment: interrupt})
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, VALUES, X_val=X[:50], y_val=VALUES[:50])
    curves = model.loss_curve_, model.validation_scores_, model.validation_loss_curve_
    assert list(map(len, curves)) == [model.n_iter_] * 3
    assert model.score(X[:50], VALUES[:50]) == pytest.approx(model.best_validation_score_)


@pytest.mark.parametrize(
    "sizes",
    [10**12, (10**6, 10**6), 10**400, 2.5, "8", ["8"], (4, 0), (4.0,), [[4]], None],
    ids=lambda sizes: repr(sizes)[:20],
)
def test_impossible_layers_are_refused_by_name(sizes):
    with pytest.raises(InvalidParameterError, match="hidden_layer_sizes"):
        classifier(hidden_layer_sizes=sizes).fit(X, BINARY)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("y", "output"), [(BINARY, "auto"), (WORDS, "auto"), (WORDS, "logistic"), (X > 0, "auto")]
)
def test_log_probabilities_are_finite_on_extreme_rows(y, output, dtype):
    x = X.astype(dtype)
    model = classifier(output_activation=output).fit(x, y)
    assert_allclose(np.exp(model.predict_log_proba(x)), model.predict_proba(x), atol=1e-6)
    extreme = model.predict_log_proba(x * 1e6)
    assert np.isfinite(extreme).all()
    assert extreme.min() < -1e4


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


LAYOUTS = {
    "read-only": read_only,
    "strided": lambda a: np.repeat(a, 2, axis=1)[:, ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "unaligned": lambda a: np.frombuffer(b"\0" + a.tobytes(), offset=1).reshape(a.shape),
    "fortran": np.asfortranarray,
    "big-endian": lambda a: a.astype(">f8"),
    "integer": lambda a: a.astype(np.int8),
    "half": lambda a: a.astype(np.float16),
    "long": lambda a: a.astype(np.longdouble),
    "object": lambda a: a.astype(object),
    "list": np.ndarray.tolist,
    "pandas": lambda a: pd.DataFrame(a, columns=list("abcd")),
    "nullable": lambda a: pd.DataFrame(a, columns=list("abcd")).astype("Int64"),
    "polars": lambda a: pl.DataFrame(a, orient="row"),
    "csr": scipy.sparse.csr_matrix,
    "csc": scipy.sparse.csc_array,
    "integer coo": lambda a: scipy.sparse.coo_array(a.astype(int)),
    "lil": scipy.sparse.lil_matrix,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_model(layout):
    whole, convert = X.round(), LAYOUTS[layout]
    plain = regressor(hidden_layer_sizes=(300,), max_iter=2, learning_rate_init=0.002)
    model = copy.deepcopy(plain).fit(convert(whole), read_only(VALUES.astype(">f8")))
    assert_same_weights(model, plain.fit(whole, VALUES))
    for rows in whole[:1], whole[:20], whole:
        assert_allclose(model.predict(convert(rows)), plain.predict(rows), atol=1e-10, strict=True)
        assert_allclose(
            model.hidden_activations(convert(rows)), plain.hidden_activations(rows), atol=1e-10
        )


def test_sparse_input_stays_sparse():
    x = scipy.sparse.random_array((2000, 50_000), density=1e-4, format="csr", random_state=0)
    model = classifier(hidden_layer_sizes=(2,), max_iter=1, batch_size=500, early_stopping=True)
    model.fit(x[:600], np.arange(600) % 2)  # any compiling is not to be counted
    tracemalloc.start()
    try:
        model.fit(x, np.arange(2000) % 2).predict(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 80e6  # a tenth of X made dense


@pytest.mark.parametrize("rows", [1, 400])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_missing_and_infinite_features_are_refused(bad, rows):
    with pytest.raises(ValueError, match="Input X contains"):
        regressor().fit(X, VALUES).predict(np.full((rows, 4), bad))


@pytest.mark.parametrize("rows", [X[:1], np.tile(X, (50, 1))])
def test_edited_and_assigned_weights_are_used(rows):
    model = regressor(activation="identity").fit(X, VALUES)
    before = model.predict(rows)
    model.intercepts_[1] += 1
    assert_allclose(model.predict(rows), before + 1)
    model.coefs_ = [np.ones((8, 4), int).T, [[1.0]] * 8]
    model.intercepts_ = [np.zeros(8), [0]]
    assert_allclose(model.predict(rows), 8 * rows.sum(axis=1), atol=1e-10)
    model.set_params(learning_rate_init=1e-12).partial_fit(X, VALUES)
    assert_allclose(model.coefs_[0], 1)


@pytest.mark.parametrize(
    "coefs",
    [
        [np.ones((3, 8)), np.ones((8, 1))],
        [np.ones((4, 8)), np.ones((800, 1))],
        [np.ones((4, 8)), np.ones((8, 2))],
        [np.ones((4, 8)), np.ones(8)],
        [np.ones((4, 8))],
        [],
    ],
)
def test_weights_of_a_wrong_shape_are_an_error(coefs):
    model = regressor(warm_start=True).fit(X, VALUES)
    model.coefs_ = coefs
    for method in model.predict, model.hidden_activations:
        with pytest.raises(InputError, match="coefs_"):
            method(X[:1])
    for method in model.fit, model.partial_fit:
        with pytest.raises(InputError, match="coefs_"):
            method(X, VALUES)
