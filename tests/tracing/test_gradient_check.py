import pickle

import numpy as np
import pytest

from briskmlp import InputError, MLPClassifier, check_gradients, trace
from briskmlp._kernels.codes import Activation
from briskmlp._network import reference
from briskmlp._tracing.notation import ACTIVATIONS
from tests.tracing.cases import PAIRINGS, WORKED, X, problem, train_once


def student(weights, x, y):
    """tanh and cross-entropy, from the textbook."""
    h = np.tanh(x @ weights["W1"].T + weights["b1"])
    delta = (1 / (1 + np.exp(-(h @ weights["W2"].T + weights["b2"]))) - y) / len(x)
    e = delta @ weights["W2"] * (1 - h**2)
    return {"W1": e.T @ x, "b1": e.sum(axis=0), "W2": delta.T @ h, "b2": delta.sum(axis=0)}


def check_student(change, hidden=4, **arguments):
    model, y = problem("1", hidden_layer_sizes=hidden)
    return check_gradients(model, X, y, lambda *given: change(student(*given)), **arguments)


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_our_gradients_agree(pairing):
    assert set(ACTIVATIONS) == {code.name.lower() for code in Activation}
    for activation in ACTIVATIONS:
        model, y = problem(pairing, activation=activation)
        check = check_gradients(model, X, y, sample_weight=[1, 2, 0, 1, 1, 3])
        assert check, check
        assert sum(c.checked + c.skipped for c in check.comparisons) >= 35


def test_a_fault_in_our_gradients_would_show(monkeypatch):
    monkeypatch.setattr(reference, "activate", lambda _, a: (np.tanh(a), 1 - np.tanh(a)))
    model, y = problem("3")
    assert [c.name for c in check_gradients(model, X, y).failures] == ["W1", "b1", "W2", "b2"]


@pytest.mark.parametrize("scale", [1e-6, 1e4])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("pairing", ["3", "7"])
def test_unscaled_data_raises_no_false_alarm(pairing, activation, scale):
    model, y = problem(pairing, activation=activation)
    check = check_gradients(model, X * scale, y if pairing == "3" else y + 1e6)
    assert check, check


def test_a_fitted_model_is_left_alone():
    model, y = problem("1")
    before = pickle.dumps(train_once(model, X, y))
    assert check_gradients(model, X, y).passed
    assert pickle.dumps(model) == before


def test_a_kink_is_skipped_and_said():
    check = check_gradients(MLPClassifier(), [1, 2], 1, weights={**WORKED, "b1": [-1, 0.1]})
    assert check.passed
    assert [c.skipped for c in check.comparisons] == [2, 1, 0, 0]
    assert "skipped at a kink" in str(check)


def test_a_correct_student_passes_in_either_layout():
    assert check_student(lambda d: d)
    assert check_student(lambda d: ([d["W1"].T, d["W2"].T], [d["b1"], d["b2"]]))
    assert check_student(lambda d: {name: 6 * d[name] for name in d}, reduction="sum")


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_a_forgotten_output_bias_is_named(value):
    check = check_student(lambda d: d | {"b2": value})
    assert not check
    assert [(c.layer, c.name) for c in check.failures] == [(2, "b2")]
    assert "layer 2 biases  b2  WRONG" in str(check)


def test_one_wrong_entry_among_many_is_found():
    def spoil(gradients):
        gradients["W1"][77, 2] *= 1.01
        return gradients

    (failure,) = check_student(spoil, hidden=100, max_entries=10).failures
    assert (failure.name, failure.index, failure.wrong, failure.checked) == ("W1", (77, 2), 1, 10)
    model, y = problem("1", hidden_layer_sizes=100)
    assert failure.finite_difference == pytest.approx(trace(model, X, y).gradients["W1"][77, 2])


def test_a_common_factor_is_named():
    check = check_student(lambda d: d | {"W1": -2 * d["W1"]})
    assert "every entry is -2 times what it should be" in str(check)


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        (lambda d: d | {"W1": d["W1"].T}, {}, "W1 .layer 1.*transposed"),
        (lambda d: None, {}, "returned NoneType"),
        (lambda d: {"W1": d["W1"], "b1": d["b1"]}, {}, "but there are"),
        (lambda d: d, {"reduction": "total"}, "reduction"),
        (lambda d: d, {"tolerance": 0}, "tolerance"),
        (lambda d: d, {"max_entries": 0}, "max_entries"),
    ],
)
def test_bad_arguments_are_named(change, arguments, message):
    with pytest.raises(InputError, match=message):
        check_student(change, **arguments)


def test_the_wrong_signature_is_named():
    with pytest.raises(InputError, match="weights, x, y"):
        check_gradients(MLPClassifier(), [1, 2], 1, lambda x, y: None)
