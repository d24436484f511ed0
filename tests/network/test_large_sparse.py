"""Letting the columns of a large sparse first layer run ahead changes no weight."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from briskmlp import MLPRegressor
from briskmlp._engine import passes, work

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 3, "alpha": 0.1},  # more batches than one stretch holds
        {"batch_size": 64, "weight_decay": 0.1, "dropout": 0.2, "hidden_layer_sizes": (9, 5)},
        {"batch_size": 50, "solver": "sgd", "alpha": 1.0},
        {"batch_size": 50, "solver": "sgd", "momentum": 0, "weight_decay": 0.1},
        {"solver": "lbfgs"},
    ],
)
def test_columns_that_run_ahead_end_where_the_others_do(options, monkeypatch):
    rng = np.random.default_rng(0)
    x = scipy.sparse.random(230, 1500, density=0.004, format="csr", random_state=rng)
    x.indices[1::7] = x.indices[:-1:7]  # repeated, and out of order
    y, weights = rng.normal(size=230), rng.uniform(0.5, 2, 230)
    monkeypatch.setattr(work, "_THREAD_START_WORK", 0)
    monkeypatch.setattr(work, "_THREAD_WORK", 1)

    def fitted(limit, n_jobs):
        monkeypatch.setattr(passes, "_LOOKAHEAD_BYTES", limit)
        settings = {"hidden_layer_sizes": 19, "max_iter": 2, "random_state": 0, "n_jobs": n_jobs}
        return MLPRegressor(**settings | options).fit(x, y, weights)

    plain, ahead, threaded = fitted(2**40, 1), fitted(0, 1), fitted(0, 2)
    assert_allclose(ahead.coefs_[0], plain.coefs_[0], rtol=0, atol=1e-13)
    assert ahead.loss_ == pytest.approx(plain.loss_, rel=1e-12)
    assert_array_equal(threaded.coefs_[0], ahead.coefs_[0])
    assert threaded.loss_ == ahead.loss_
