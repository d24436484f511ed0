"""What `partial_fit` keeps between calls must never show in a result."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from briskmlp import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore")
X = np.random.default_rng(0).normal(size=(32, 5))
Y = X[:, 0] - X[:, 1]


def started(x=X, **options):
    model = MLPRegressor(hidden_layer_sizes=[7], batch_size=8, random_state=0, **options)
    return model.partial_fit(x, Y).partial_fit(x, Y)


def assert_go_on_alike(*models):
    first, second = (model.partial_fit(X, Y).partial_fit(X[:9], Y[:9]) for model in models)
    np.testing.assert_array_equal(first.predict(X), second.predict(X))
    assert first.loss_curve_[-1] == second.loss_curve_[-1]


@pytest.mark.parametrize("solver", ["adam", "sgd"])
@pytest.mark.parametrize(
    "change",
    [
        lambda model: None,
        lambda model: model.coefs_[0].fill(0.1),
        lambda model: model.set_params(alpha=1.0),
        lambda model: model.set_params(beta_1=0.5, momentum=0.5),
        lambda model: model.set_params(learning_rate_init=0.003, batch_size=1, random_state=3),
        lambda model: model.set_params(activation="tanh"),
        lambda model: model.set_params(dropout=0.3),
        lambda model: model.set_params(warm_start=True, max_iter=2).fit(X, Y),
    ],
)
def test_a_model_goes_on_as_its_pickle_does(solver, change):
    model = started(solver=solver)
    change(model)
    assert_go_on_alike(model, pickle.loads(pickle.dumps(model)))


def test_a_shallow_copy_keeps_its_own_moments():
    model = started()
    twin = copy.copy(model)
    model.partial_fit(X, -Y)
    assert_go_on_alike(twin, started())


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (X * 1e200, Y, "non-finite"),
        (X * np.nan, Y, "NaN"),
        (X, Y * np.inf, "infinity"),
        (X[:, 1:], Y, "features"),
        (X, Y[1:], "inconsistent"),
        (X[:0], Y[:0], "0 sample"),
    ],
)
def test_a_later_call_that_fails_leaves_no_trace(x, y, message):
    model = started()
    with pytest.raises(ValueError, match=message):
        model.partial_fit(x, y)
    assert_go_on_alike(model, started())


def test_parameters_and_column_names_are_checked_on_later_calls():
    model = started()
    model.max_iter = 200.0  # equal to the valid value
    with pytest.raises(ValueError, match="max_iter"):
        model.partial_fit(X, Y)
    model = started()
    model.hidden_layer_sizes[0] = 0
    with pytest.raises(ValueError, match="hidden_layer_sizes"):
        model.partial_fit(X, Y)
    frame = pd.DataFrame(X, columns=list("abcde"))
    with pytest.raises(ValueError, match="feature names"):
        started(frame).partial_fit(frame[list("edcba")], pd.Series(Y))


@pytest.mark.parametrize("label", [-1, 1, 3])
def test_an_unknown_class_is_refused_on_a_later_call(label):
    model = MLPClassifier(3).partial_fit(X, 2 * (Y > 0), classes=[0, 2])
    with pytest.raises(ValueError, match="not in"):
        model.partial_fit(X, np.full(32, label))


@pytest.mark.parametrize("weights", [None, np.arange(32.0)])
def test_the_validation_score_is_r2(weights):
    y = np.column_stack([Y, X[:, 2] + 5, np.zeros(32)])
    model = MLPRegressor(hidden_layer_sizes=7, max_iter=1, random_state=0)
    model.fit(X, y, X_val=X, y_val=y, sample_weight_val=weights)
    expected = r2_score(y, model.predict(X), sample_weight=weights)
    assert model.validation_scores_ == [pytest.approx(expected)]


def test_partial_fit_leaves_the_callers_arrays_alone_and_reads_each_batch():
    rng = np.random.default_rng(0)
    batches = [(rng.normal(size=(9, 3)), rng.normal(size=9), rng.uniform(size=9)) for _ in range(3)]
    before = copy.deepcopy(batches)
    kept, anew = (MLPRegressor(random_state=0) for _ in range(2))
    for batch in batches:
        kept.partial_fit(*batch)
        anew = copy.deepcopy(anew).partial_fit(*batch)
    np.testing.assert_equal(batches, before)
    np.testing.assert_equal(kept.coefs_, anew.coefs_)
