import math

import numpy as np
import pytest
import scipy.optimize
import sklearn.neural_network

from briskmlp import MLPRegressor
from briskmlp._training.lbfgs import _Descent

pytestmark = pytest.mark.filterwarnings("ignore")
FUNCTIONS = {
    "valley": lambda x: (scipy.optimize.rosen(x), scipy.optimize.rosen_der(x)),
    "ripples": lambda x: ((x * x / 20 + np.sin(3 * x)).sum(), x / 10 + 3 * np.cos(3 * x)),
    "far": lambda x: (np.hypot(x - 90, 1).sum(), (x - 90) / np.hypot(x - 90, 1)),
    "kinks": lambda x: ((abs(x) + x * x / 9).sum(), np.sign(x) + x / 4.5),
}


def descend(function, start, maxiter):
    descent = _Descent(function, start)
    failure = descent.run({"maxiter": maxiter, "gtol": 1e-5}, lambda loss: False)
    return descent, failure


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_steps_are_scipys(name):
    function, maxiter = FUNCTIONS[name], 25 if name == "valley" else 6
    for start in np.random.default_rng(0).normal(size=(20, 6)):
        theirs = scipy.optimize.minimize(
            function, start, jac=True, method="L-BFGS-B", options={"maxiter": maxiter}
        )
        ours, failure = descend(function, start, maxiter)
        assert (ours.iterations, failure is None) == (theirs.nit, theirs.success)
        np.testing.assert_allclose(ours.position, theirs.x, rtol=1e-5, atol=1e-5)


def test_a_step_that_overflows_is_shortened():
    def walled(x):
        return (x @ x if x[0] > -0.1 else math.inf), 2 * x

    descent, failure = descend(walled, np.array([0.2]), 20)
    assert failure is None
    assert descent.loss < 1e-9


@pytest.mark.parametrize("limit", [{"max_fun": 7}, {"tol": 0.02}, {"tol": 1e3}, {"tol": 0}])
def test_it_stops_where_scikit_learn_does(limit):
    x = np.random.default_rng(0).normal(size=(60, 4))
    options = {"hidden_layer_sizes": 2, "activation": "tanh", "alpha": 5, "random_state": 0}
    ours, theirs = (
        kind(solver="lbfgs", **options, **limit).fit(x, x[:, 0])
        for kind in (MLPRegressor, sklearn.neural_network.MLPRegressor)
    )
    assert (ours.n_iter_, ours.loss_) == (theirs.n_iter_, pytest.approx(theirs.loss_))
