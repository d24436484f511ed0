"""Memory follows the input and the output."""

import tracemalloc

import numpy as np

from briskmlp import TabularClassifier, TabularRegressor


def peak_megabytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def test_labels_take_no_room_for_every_row_and_class():
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(2000, 3)), rng.normal(size=(30_000, 3))
    model = TabularClassifier("fast", epochs=1).fit(X, X[:, 0].argsort().argsort() // 2)
    assert peak_megabytes(lambda: model.predict(rows)) < 100


def test_distilling_a_wide_table_takes_bounded_room():
    X = np.random.default_rng(0).normal(size=(100, 400))
    model = TabularRegressor("fast", epochs=1, n_networks=1).fit(X, X[:, 0])
    model.set_params(time_limit=0.5)
    assert peak_megabytes(lambda: model.distill(X)) < 200
