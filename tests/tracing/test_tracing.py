import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.neural_network
from numpy.testing import assert_allclose, assert_array_equal

from briskmlp import InputError, MLPClassifier, MLPRegressor, trace
from tests.tracing.cases import PAIRINGS, WORKED, X, problem, train_once

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

COEFS, INTERCEPTS = [np.array(WORKED["W1"]).T, [[1], [-1]]], [WORKED["b1"], [-0.5]]
RULES = {
    "sgd": {"solver": "sgd", "momentum": 0},
    "momentum": {"solver": "sgd", "nesterovs_momentum": False, "learning_rate": "invscaling"},
    "nesterov": {"solver": "sgd", "learning_rate": "epoch_decay"},
    "adam": {"solver": "adam", "epsilon": 1e-2, "learning_rate": "cosine", "max_iter": 5},
}


def assert_has_weights(model, weights, tolerance=1e-12):
    pairs = zip(model.coefs_ + model.intercepts_, weights.coefs + weights.intercepts, strict=True)
    for actual, expected in pairs:
        assert_allclose(actual, expected, rtol=0, atol=tolerance)


def assigned(model):
    model.coefs_, model.intercepts_ = COEFS, INTERCEPTS
    return model


@pytest.mark.parametrize(
    "call",
    [
        lambda m: trace(m, [1, 2], 1, weights=WORKED),
        lambda m: trace(m, [[1, 2]], [1], coefs=COEFS, intercepts=INTERCEPTS),
        lambda m: trace(m, [[1, 2]], ["b"], weights=WORKED, classes=["a", "b"]),
        lambda m: trace(m, [1, 2], [True], weights=WORKED),
        lambda m: trace(assigned(m), np.array([[1.0, 2.0]]), np.array([[1]])),
        lambda m: trace(assigned(m.fit([[0, 0], [1, 1]], [0, 1])), [[1, 2]], [1]),
        lambda m: trace(m.fit([[0, 0], [1, 1]], [0, 1]), [1, 2], 1, weights=WORKED),
    ],
)
def test_the_step_worked_by_hand(call):
    step = call(MLPClassifier(solver="sgd", momentum=0, learning_rate_init=0.1, max_iter=1))
    for actual, expected in [
        (step.a[0], [[1, -0.2]]),
        (step.h[0], [[1, 0]]),
        (step.z, [[0.5]]),
        (step.g, [[0.62246]]),
        (step.losses, [0.47408]),
        (step.delta, [[-0.37754]]),
        (step.errors[0], [[-0.37754, 0]]),
        (step.gradients["b2"], [-0.37754]),
        (step.gradients["W2"], [[-0.37754, 0]]),
        (step.gradients["b1"], [-0.37754, 0]),
        (step.gradients["W1"], [[-0.37754, -0.75508], [0, 0]]),
        (step.after["b2"], [-0.46225]),
    ]:
        assert_allclose(actual, expected, rtol=0, atol=5e-6)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("pairing", PAIRINGS)
def test_the_update_is_the_kernels(pairing, rule):
    model, y = problem(pairing, alpha=0.3, weight_decay=0.2, learning_rate_init=0.05, **RULES[rule])
    if pairing == "3":
        model.set_params(class_weight={0: 3, 1: 1, 2: 0.5})
    weights = [1, 2, 0, 0.5, 1, 3]
    for number in 1, 2, 3:
        step = trace(model, X, y, weights)
        assert (step.update.rule, step.update.number) == (rule, number)
        assert_has_weights(train_once(model, X, y, sample_weight=weights), step.after)
        assert not np.allclose(step.before["W1"], step.after["W1"], rtol=0, atol=1e-5)


@pytest.mark.parametrize("pairing", ["2", "4", "5", "7"])
def test_the_textbook_step_is_half_the_estimators_rate(pairing):
    model, y = problem(pairing, solver="sgd", momentum=0, alpha=0, learning_rate_init=2 * 0.05)
    step = trace(model, X, y)
    assert step.update.learning_rate == 0.05
    assert_allclose(step.losses, ((step.y - step.g) ** 2).sum(axis=1))
    assert_allclose([step.loss_sum, step.loss_mean], [step.losses.sum(), step.losses.mean()])
    for name in step.before:
        assert_allclose(step.after[name], step.before[name] - 0.05 * step.gradients[name])
    assert_has_weights(train_once(model, X, y), step.after)
    assert model.loss_ == pytest.approx(step.loss_mean / 2)


def test_dropout_with_the_kernels_mask_gives_the_kernels_update():
    model, y = problem("7", hidden_layer_sizes=20, dropout=0.4, alpha=0, **RULES["sgd"])
    drawn = trace(model, X[:1], y[:1])
    assert set(drawn.masks[0].ravel()) == {0, 1 / 0.6}
    assert any("masks" in note for note in drawn.notes)
    trained = pickle.loads(pickle.dumps(model)).partial_fit(X[:1], y[:1])
    kept = trained.intercepts_[0] != drawn.before["b1"]
    assert 0 < kept.sum() < 20
    assert_has_weights(trained, trace(model, X[:1], y[:1], masks=[kept]).after)


@pytest.mark.parametrize("pairing", ["3", "7"])
def test_lbfgs_shows_its_first_iteration(pairing):
    model, y = problem(pairing, solver="lbfgs", max_iter=1)
    step = trace(model, X, y)
    assert_has_weights(model.fit(X, y), step.after)
    descent = step.update.learning_rate * step.objective_gradients["W2"]
    assert_allclose(step.after["W2"], step.before["W2"] - descent)


@pytest.mark.parametrize(
    "parameters",
    [
        {"learning_rate": "cosine"},
        {"early_stopping": True, "validation_fraction": 0.3, "scoring": "loss"},
        {"class_weight": "balanced", "dropout": 0.1},
        {"solver": "lbfgs"},
        {"hidden_layer_sizes": ()},
    ],
    ids=str,
)
def test_the_model_is_left_alone(parameters):
    model, y = problem("1", max_iter=3, random_state=np.random.RandomState(0), **parameters)
    for _ in "unfitted", "fitted":
        before = pickle.dumps(model)
        step = trace(model, X, y)
        step.before["W1"][:] = step.x[:] = np.nan
        assert pickle.dumps(model) == before
        model.fit(X, y)


def test_balanced_classes_keep_the_weights_of_the_fit():
    y = np.array([0, 0, 0, 0, 0, 1])
    model = MLPClassifier(3, class_weight="balanced", max_iter=1).fit(X, y)
    assert_allclose(trace(model, X[4:], y[4:]).sample_weight, [0.6, 3])


def test_forms_of_examples():
    model, y = problem("3", max_iter=2)
    frame = pd.DataFrame(X, columns=list("abc"))
    expected = trace(model, X, y)
    assert trace(model, scipy.sparse.csr_array(X), y).after == expected.after
    assert trace(model, frame, pd.Series(y)).after == expected.after
    assert_array_equal(trace(model, X[1], 1, weights=expected.before).y, [[0, 1, 0]])
    assert_array_equal(trace(model.fit(X, y), X, np.eye(3)[y]).y, expected.y)
    assert_allclose(trace(model.fit(frame, y), frame[:1], y[:1]).g, model.predict_proba(frame[:1]))
    assert trace(MLPRegressor(), [1, 2, 3], [4, 5, 6]).x.shape == (3, 1)
    assert trace(MLPRegressor(), [1, 2, 3], 4).x.shape == (1, 3)
    assert trace(MLPRegressor(), [1, 2, 3], [4, 5]).y.shape == (1, 2)


@pytest.mark.parametrize("output", ["logistic", "softmax"])
def test_a_model_assembled_by_hand(output):
    model = MLPClassifier()
    model.coefs_, model.intercepts_ = [np.zeros((2, 3))], [np.zeros(3)]
    model.classes_, model.out_activation_ = ["a", "b", "c"], output
    partly = trace(model, [1, 2], "c")
    model.n_features_in_, model.n_outputs_ = 2, 3
    for step in partly, trace(model, [1, 2], "c"):
        assert_allclose(step.delta, (0.5 if output == "logistic" else 1 / 3) - np.eye(3)[2:])


def test_a_confident_mistake_has_its_full_loss():
    step = trace(MLPClassifier(), [100.0], 0, weights={"W1": [10], "b1": 0})
    assert step.loss_mean == 1000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": sklearn.neural_network.MLPClassifier()}, "not sklearn's MLPClassifier"),
        ({"weights": {**WORKED, "W2": [1, 2, 3]}}, r"W2 has the shape \(1, 3\)"),
        ({"weights": {"W1": [1, 2]}}, r"\['W1', 'b1'\] would fit"),
        ({"weights": {**WORKED, "b1": [0, np.nan]}}, "b1 holds NaN"),
        ({"weights": {**WORKED, "W1": [[1], [1, 2]]}}, "W1 in weights must be a rectangular"),
        ({"weights": COEFS}, "coefs= and intercepts="),
        ({"weights": WORKED, "coefs": COEFS}, "not both"),
        ({"coefs": COEFS}, "they have 2 and 0"),
        ({"weights": WORKED, "X": [1, 2, 3]}, "2 inputs and 1 outputs, but X and y need 3 and 1"),
        ({"y": "cat"}, "classes="),
        ({"masks": [[1]]}, "dropout above 0"),
        ({"model": MLPClassifier(dropout=0.5), "masks": [[1, 0]]}, "one array for each hidden"),
        ({"model": MLPRegressor(), "X": [1e200, 1e200]}, "overflows"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        trace(**{"model": MLPClassifier(), "X": [1, 2], "y": 1} | arguments)


def test_the_printed_step():
    step = trace(MLPClassifier(solver="sgd", momentum=0), [1, 2], 1, weights=WORKED)
    lines = [" ".join(line.split()) for line in str(step).splitlines()]
    assert "a = W1 x + b1 1 -0.2" in lines
    assert "∇W1 = e xᵀ -0.37754 -0.75508" in lines
    assert "0.62246" in step._repr_html_()
    assert "log is the natural logarithm" in " ".join(lines)


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_a_large_step_prints_within_a_terminal(pairing):
    model, y = problem(pairing, hidden_layer_sizes=(100, 50), dropout=0.1, weight_decay=0.1)
    lines = str(trace(model, np.tile(X, (50, 9)), np.concatenate([y] * 50))).splitlines()
    assert len(lines) < 260
    assert max(map(len, lines)) <= 100
    assert not set("{}⟨⟩*") & set("".join(lines))
    assert all(line.count("(") == line.count(")") for line in lines if line.startswith(" "))
