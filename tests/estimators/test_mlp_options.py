"""The options that the drop-in adds to scikit-learn's, and its place among scikit-learn's tools."""

import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, TweedieRegressor
from sklearn.metrics import log_loss, mean_absolute_error, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from briskmlp import InputError, load, save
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
PLAIN_SGD = {"solver": "sgd", "momentum": 0, "alpha": 0}
VALIDATION = {"X_val": X[300:], "y_val": BINARY[300:]}

# name: (estimator, y, loss, output)
PAIRINGS = {
    "binary log": (classifier, BINARY, "log_loss", "logistic"),
    "binary squared": (classifier, BINARY, "squared_error", "logistic"),
    "softmax log": (classifier, WORDS, "log_loss", "softmax"),
    "sigmoids squared": (classifier, WORDS, "squared_error", "logistic"),
    "softmax squared": (classifier, WORDS, "squared_error", "softmax"),
    "sigmoids log": (classifier, WORDS, "log_loss", "logistic"),
    "labels log": (classifier, X[:, :2] > 0, "log_loss", "logistic"),
    "scalar": (regressor, VALUES, "squared_error", "identity"),
    "vector": (regressor, X[:, :2] + X[:, 2:], "squared_error", "identity"),
}


def paired(name, **options):
    make, y, loss, output = PAIRINGS[name]
    own = {"output_activation": output} if make is classifier else {}
    return make(loss=loss, **own, **options), y


@pytest.mark.parametrize(
    "training",
    [
        {**PLAIN_SGD, "batch_size": 1, "learning_rate": "epoch_decay"},
        {**PLAIN_SGD, "learning_rate_init": 0.3},
        {**PLAIN_SGD, "batch_size": 400, "learning_rate_init": 0.4, "max_iter": 300},
        {"solver": "adam"},
        {"solver": "lbfgs", "max_iter": 40},
    ],
    ids=["one example", "mini-batch", "full batch", "adam", "lbfgs"],
)
@pytest.mark.parametrize("pairing", PAIRINGS)
def test_every_loss_and_output_learns_by_every_rule(pairing, training):
    model, y = paired(pairing, activation="tanh", **{"max_iter": 20} | training)
    assert model.fit(X, y).score(X, y) > 0.9
    if y is WORDS:
        assert_allclose(model.predict_proba(X).sum(axis=1), 1)
        assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_one_step_follows_the_textbook(pairing):
    model, y = paired(pairing, activation="tanh", **PLAIN_SGD, max_iter=3)
    model.fit(X, y).set_params(batch_size=1)
    (w1, w2), (b1, b2) = model.coefs_, model.intercepts_
    h = np.tanh(X[0] @ w1 + b1)
    g = {"logistic": expit, "softmax": softmax, "identity": np.array}[model.out_activation_](
        h @ w2 + b2
    )
    delta = g - (model.classes_ == y[0] if y is WORDS else y[0])
    if model.loss == "squared_error" and model.out_activation_ != "identity":
        delta = g * (delta - delta @ g if model.out_activation_ == "softmax" else delta * (1 - g))
    error = (w2 @ delta) * (1 - h**2)
    gradient = np.r_[np.outer(X[0], error).ravel(), np.outer(h, delta).ravel(), error, delta]
    expected = weights_of(model) - model.learning_rate_init * gradient
    assert_allclose(weights_of(model.partial_fit(X[:1], y[:1])), expected, atol=1e-12)


def test_no_hidden_layer_is_logistic_regression():
    model = classifier(hidden_layer_sizes=(), solver="lbfgs", alpha=1, max_iter=200, tol=1e-9)
    reference = LogisticRegression(tol=1e-9).fit(X, RARE)
    assert_allclose(model.fit(X, RARE).predict_proba(X), reference.predict_proba(X), atol=1e-4)


def test_pairings_without_meaning_are_refused():
    with pytest.raises(ValueError, match="'loss' parameter"):
        regressor(loss="log_loss").fit(X, VALUES)
    with pytest.raises(InputError, match="output_activation='softmax'"):
        classifier(output_activation="softmax").fit(X, X > 0)


@pytest.mark.parametrize("activation", ["leaky_relu", "gelu", "silu"])
def test_added_activations_learn_a_curve(activation):
    y = np.abs(X[:, 0])
    assert regressor(activation=activation, max_iter=30).fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize("class_weight", ["balanced", {1: 9.0}])
def test_class_weights_are_sample_weights(class_weight):
    weights = compute_sample_weight(class_weight, RARE)
    model = classifier(class_weight=class_weight).fit(X, RARE)
    assert_same_weights(model, classifier().fit(X, RARE, weights))
    assert model.predict(X).sum() > 2 * classifier().fit(X, RARE).predict(X).sum()


def test_class_weights_multiply_sample_weights_in_partial_fit():
    weights = np.linspace(1, 2, 400)
    model = classifier(class_weight={1: 3}).partial_fit(X, RARE, weights, [0, 1])
    assert_same_weights(model, classifier().partial_fit(X, RARE, weights * (1 + 2 * RARE), [0, 1]))


@pytest.mark.parametrize("class_weight", [{"1": 2}, {0: -1}, {0: 0, 1: 0}, {0: "heavy"}, "even"])
def test_unusable_class_weights(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        classifier(class_weight=class_weight).fit(X, RARE)


def test_dropout_curbs_memorising_and_is_off_in_prediction():
    noise = np.random.default_rng(1).normal(size=60)
    options = {"hidden_layer_sizes": (64, 64), "max_iter": 60, "n_iter_no_change": 60}
    plain, dropped, again = (
        regressor(dropout=rate, **options).fit(X[:60], noise) for rate in (0, 0.5, 0.5)
    )
    assert_same_weights(dropped, again, atol=0)
    assert dropped.score(X[:60], noise) < plain.score(X[:60], noise) - 0.1
    last = dropped.hidden_activations(X)[-1]
    assert_allclose(dropped.predict(X), last @ dropped.coefs_[-1][:, 0] + dropped.intercepts_[-1])


@pytest.mark.parametrize("solver", ["adam", "sgd"])
def test_weight_decay_shrinks_weights_and_not_biases(solver):
    start = regressor(solver=solver, batch_size=400).partial_fit(X, VALUES)
    plain, decayed = (
        copy.deepcopy(start).set_params(weight_decay=decay).partial_fit(X, VALUES)
        for decay in (0, 2)
    )
    assert_allclose(plain.coefs_[0] - decayed.coefs_[0], 0.02 * 2 * start.coefs_[0])
    assert_array_equal(plain.intercepts_[0], decayed.intercepts_[0])


@pytest.mark.parametrize("option", ["dropout", "weight_decay"])
def test_lbfgs_names_what_it_cannot_do(option):
    with pytest.raises(InputError, match=option):
        regressor(solver="lbfgs", **{option: 0.1}).fit(X, VALUES)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize("loss", ["absolute_error", "huber"])
def test_robust_losses_ignore_outliers(loss, solver):
    y = VALUES + 100 * (np.arange(400) % 20 == 0)
    robust, squared = (
        regressor(loss=name, solver=solver, max_iter=30).fit(X, y).predict(X)
        for name in (loss, "squared_error")
    )
    assert mean_absolute_error(VALUES, robust) < 0.2 < 2 < mean_absolute_error(VALUES, squared)


@pytest.mark.parametrize("power", [1.2, 1.8])
def test_the_tweedie_loss_without_a_hidden_layer_is_a_glm(power):
    y = np.random.default_rng(0).poisson(np.exp(VALUES / 3)) * 1.5
    exact = {"hidden_layer_sizes": (), "solver": "lbfgs", "alpha": 0, "tol": 1e-8, "max_iter": 99}
    model = regressor(loss="tweedie", tweedie_power=power, **exact).fit(X, y)
    expected = TweedieRegressor(power=power, alpha=0, tol=1e-8).fit(X, y).predict(X)
    assert_allclose(model.predict(X), expected, rtol=1e-3)
    with pytest.raises(InputError, match="'tweedie' needs y >= 0"):
        model.fit(X, VALUES)


def test_bfloat16_trains_float32_weights_by_every_way_in():
    warnings.filterwarnings("ignore", "precision='bfloat16' needs a CPU")  # pytest resets it
    model = classifier(precision="bfloat16").fit(X[:300], BINARY[:300], **VALIDATION)
    assert model.coefs_[0].dtype == np.float32
    assert model.loss_ == pytest.approx(classifier().fit(X[:300], BINARY[:300]).loss_, rel=0.05)
    switched = regressor().partial_fit(X, VALUES).set_params(precision="bfloat16")
    assert switched.partial_fit(X, VALUES).coefs_[0].dtype == np.float32
    assert switched.loss_curve_[1] < switched.loss_curve_[0]
    for options in {"precision": "float16"}, {"precision": "bfloat16", "solver": "lbfgs"}:
        with pytest.raises(ValueError, match="precision"):
            classifier(**options).fit(X, BINARY)


def test_huber_with_a_wide_delta_is_the_squared_loss():
    huber = regressor(loss="huber", huber_delta=1e6).fit(X, VALUES)
    assert_same_weights(huber, regressor().fit(X, VALUES))


@pytest.mark.parametrize("quantile", [0.1, 0.8])
def test_the_quantile_loss_covers_its_share(quantile):
    model = regressor(loss="quantile", quantile=quantile, learning_rate="cosine", max_iter=40)
    below = model.fit(X, VALUES).predict(X) > VALUES
    assert below.mean() == pytest.approx(quantile, abs=0.04)


@pytest.mark.parametrize("solver", ["adam", "sgd"])
@pytest.mark.parametrize(
    ("schedule", "factor"),
    [("epoch_decay", lambda t: (1 + t) ** -0.7), ("cosine", lambda t: np.cos(np.pi * t / 10) ** 2)],
)
def test_schedules_equal_setting_the_rate_by_hand(schedule, factor, solver):
    by_hand = regressor(solver=solver, shuffle=False, max_iter=5, power_t=0.7)
    whole, stepped = (clone(by_hand).set_params(learning_rate=schedule) for _ in range(2))
    for epoch in range(5):
        by_hand.set_params(learning_rate_init=0.02 * factor(epoch)).partial_fit(X, VALUES)
        stepped.partial_fit(X, VALUES)
    assert_same_weights(whole.fit(X, VALUES), by_hand)
    assert_same_weights(stepped, by_hand)


def test_a_finished_cosine_says_so():
    with pytest.raises(InputError, match="raise max_iter"):
        regressor(learning_rate="cosine", max_iter=2).fit(X, VALUES).partial_fit(X, VALUES)


def test_a_validation_set_alone_only_records():
    model = classifier().fit(X[:300], BINARY[:300], **VALIDATION)
    assert_same_weights(model, classifier().fit(X[:300], BINARY[:300]), atol=0)
    assert model.validation_scores_[-1] == model.score(X[300:], BINARY[300:])
    loss = log_loss(BINARY[300:], model.predict_proba(X[300:]))
    assert model.validation_loss_curve_[-1] == pytest.approx(loss)


def auc(model, x, y, sample_weight=None):
    return roc_auc_score(y, model.predict_proba(x)[:, 1], sample_weight=sample_weight)


def minus_loss(model, x, y, sample_weight):
    return -log_loss(y, model.predict_proba(x), sample_weight=sample_weight)


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    ("scoring", "measure"), [("loss", minus_loss), ("roc_auc", auc), (auc, auc)]
)
def test_early_stopping_keeps_the_best_epoch_by_its_scoring(scoring, measure, form):
    x, y, weights = form(X[300:]), RARE[300:], np.linspace(0, 2, 100)
    model = classifier(early_stopping=True, scoring=scoring, max_iter=200, n_iter_no_change=3)
    model.fit(form(X[:300]), RARE[:300], X_val=x, y_val=y, sample_weight_val=weights)
    assert model.t_ == 300 * model.n_iter_ < 300 * 200
    assert model.best_validation_score_ == max(model.validation_scores_)
    assert measure(model, x, y, weights) == pytest.approx(model.best_validation_score_)


@pytest.mark.parametrize("scoring", ["neg_max_error", lambda model, x, y: model.score(x, y)])
def test_a_scorer_without_weights_scores_unweighted_and_says_so(scoring):
    model = regressor(early_stopping=True, scoring=scoring)
    with pytest.warns(UserWarning, match="scoring takes no sample_weight") as caught:
        model.fit(X, VALUES, np.linspace(1, 2, 400))
    assert caught[0].filename == __file__
    assert np.isfinite(model.validation_scores_).all()


def test_a_scorer_gets_the_callers_frame_and_labels():
    def scorer(model, x, y):
        assert list(x.columns) == list("abcd")
        assert_array_equal(y, WORDS[x.index])
        return len(x)

    model = classifier(early_stopping=True, scoring=scorer, max_iter=1)
    assert model.fit(pd.DataFrame(X, columns=list("abcd")), WORDS).validation_scores_ == [40]


def test_a_score_that_is_never_a_number_warns():
    model = regressor(early_stopping=True, scoring=lambda model, x, y: np.nan)
    with pytest.warns(UserWarning, match="score was NaN in every epoch"):
        model.fit(X, VALUES, X_val=X, y_val=VALUES)
    assert model.score(X, VALUES) > 0.9


@pytest.mark.parametrize(
    "validation",
    [
        {"X_val": X},
        {"X_val": X[:, :2], "y_val": BINARY},
        {"X_val": X, "y_val": BINARY[:5]},
        {"X_val": X, "y_val": BINARY + 1},
        {"X_val": X, "y_val": WORDS},
        {"X_val": X * np.nan, "y_val": BINARY},
        {"X_val": X, "y_val": BINARY, "sample_weight_val": -np.ones(400)},
    ],
)
def test_unusable_validation_sets(validation):
    with pytest.raises(InputError, match="X_val"):
        classifier().fit(X, BINARY, **validation)


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
def test_a_callback_sees_each_epoch_and_can_stop(solver):
    seen = []

    def callback(model):
        seen.append(model.predict(X))
        return model.n_iter_ == 3

    model = regressor(solver=solver, callback=callback).fit(X, VALUES)
    assert model.n_iter_ == len(seen) == 3
    assert_allclose(seen[1], regressor(solver=solver, max_iter=2).fit(X, VALUES).predict(X))
    assert_array_equal(seen[2], model.predict(X))


def test_a_checkpoint_from_a_callback_resumes(tmp_path):
    options = {"shuffle": False, "learning_rate": "epoch_decay"}
    checkpointed = regressor(callback=lambda model: save(model, tmp_path / str(model.n_iter_)))
    with pytest.warns(UserWarning, match="callback is saved as None"):
        checkpointed.set_params(max_iter=3, **options).fit(X, VALUES)
    assert_same_weights(load(tmp_path / "2").partial_fit(X, VALUES), checkpointed, atol=0)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_failing_callback_undoes_the_call(method):
    model = regressor(warm_start=True).fit(X, VALUES)
    before = pickle.dumps(model)
    with pytest.raises(ZeroDivisionError):
        getattr(model.set_params(callback=lambda model: 1 / 0), method)(X, VALUES)
    assert pickle.dumps(model.set_params(callback=None)) == before


def test_hidden_activations():
    model = classifier(hidden_layer_sizes=(5, 3), activation="tanh").fit(X, WORDS)
    first, second = model.hidden_activations(X)
    assert_allclose(first, np.tanh(X @ model.coefs_[0] + model.intercepts_[0]), atol=1e-12)
    assert_allclose(second, np.tanh(first @ model.coefs_[1] + model.intercepts_[1]), atol=1e-12)
    assert classifier(hidden_layer_sizes=()).fit(X, WORDS).hidden_activations(X) == []


def test_the_model_is_the_same_for_any_n_jobs():
    options = {"hidden_layer_sizes": (256, 256), "batch_size": 200, "max_iter": 3, "dropout": 0.1}
    one, two = (classifier(n_jobs=n_jobs, **options).fit(X, BINARY) for n_jobs in (1, 2))
    assert_same_weights(one, two, atol=0)


def test_a_grid_search_over_a_pipeline_in_other_processes():
    pipeline = make_pipeline(StandardScaler(), classifier(tol=0.1, n_iter_no_change=1))
    grid = {"mlpclassifier__dropout": [0, 0.3], "mlpclassifier__class_weight": [None, "balanced"]}
    serial, parallel = (
        GridSearchCV(pipeline, grid, cv=2, n_jobs=n_jobs, error_score="raise").fit(X * 1e4, WORDS)
        for n_jobs in (1, 2)
    )
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (serial, parallel)))
    assert parallel.best_score_ > 0.85


@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
def test_calibration(method):
    if method == "temperature":
        pytest.importorskip("sklearn", "1.8")
    calibrated = CalibratedClassifierCV(classifier(), method=method, cv=2)
    assert calibrated.fit(X, WORDS, sample_weight=np.linspace(1, 2, 400)).score(X, WORDS) > 0.9


def test_clone_and_pickle_keep_the_added_options():
    model = classifier(class_weight={1: 2}, dropout=0.1, scoring=auc, early_stopping=True)
    model.fit(X, BINARY)
    assert not hasattr(clone(model), "coefs_")
    assert_same_weights(clone(model).fit(X, BINARY), model, atol=0)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))


def test_routing_brings_weights_and_a_transformed_validation_set():
    weights, scaled = np.linspace(0, 2, 400), StandardScaler().fit(X * 9).transform(X * 9)
    direct = classifier().fit(scaled, BINARY, weights, X_val=scaled[300:], y_val=BINARY[300:])
    with sklearn.config_context(enable_metadata_routing=True):
        model = classifier().set_fit_request(sample_weight=True, X_val=True, y_val=True)
        steps = [("scale", StandardScaler().set_fit_request(sample_weight=False)), ("mlp", model)]
        Pipeline(steps, transform_input=["X_val"]).fit(
            X * 9, BINARY, sample_weight=weights, X_val=X[300:] * 9, y_val=BINARY[300:]
        )
        assert_allclose(model.validation_loss_curve_, direct.validation_loss_curve_)
        model.set_params(early_stopping=True, scoring="roc_auc")
        model.set_score_request(sample_weight=True)
        results = cross_validate(model, X, BINARY, cv=2, params={"sample_weight": weights})
    assert results["test_score"].min() > 0.8
