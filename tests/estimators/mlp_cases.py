"""Small problems and models for the tests of MLPClassifier and MLPRegressor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from briskmlp import MLPClassifier, MLPRegressor

# Short fits do not converge. Any other warning fails a test that did not ask for it.
STRICT = pytest.mark.filterwarnings("error", "ignore::sklearn.exceptions.ConvergenceWarning")

_rng = np.random.default_rng(0)
X = _rng.normal(size=(400, 4))
VALUES = X[:, 0] - X[:, 1] + 0.1 * _rng.normal(size=400)
BINARY = (VALUES > 0).astype(int)
WORDS = np.array(["a", "b", "c"])[X[:, :3].argmax(axis=1)]
RARE = (VALUES + _rng.normal(size=400) > 2.6).astype(int)  # about 7% are 1
_DEFAULTS = {
    "hidden_layer_sizes": (8,),
    "learning_rate_init": 0.02,
    "batch_size": 20,
    "max_iter": 10,
    "random_state": 0,
}


def classifier(**options):
    return MLPClassifier(**_DEFAULTS | options)


def regressor(**options):
    return MLPRegressor(**_DEFAULTS | options)


def weights_of(model):
    return np.concatenate([np.ravel(array) for array in model.coefs_ + model.intercepts_])


def assert_same_weights(one, other, atol=1e-10):
    assert_allclose(weights_of(one), weights_of(other), rtol=0, atol=atol)
