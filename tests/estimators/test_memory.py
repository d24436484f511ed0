"""Memory follows the input and the output."""

import itertools
import tracemalloc

import numpy as np

from briskmlp import TabularClassifier, TabularRegressor
from briskmlp._derived.features import Features, spliced, with_features
from briskmlp._derived.statistics import Codebook, fit_statistics
from briskmlp._model.encoder import Encoder
from briskmlp._table.features import fit_number
from briskmlp._table.table import Table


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


def test_derived_columns_take_little_more_room_than_a_network_reads():
    rng, rows = np.random.default_rng(0), 50_000
    table = Table({name: rng.integers(20, size=rows).astype(float) for name in "abcdef"}, rows)
    books = [Codebook(name, whole=(*range(20),)) for name in table.columns]
    crosses, y = list(itertools.combinations(books, 2)), rng.normal(size=(rows, 1))
    folds = np.arange(rows) % 5
    learned = fit_statistics(crosses, table, y, np.ones(rows), folds, [], np.arange(1))
    features, encoder = [Features.of(learned, 0)], Encoder((fit_number("a", table["a"]),), ())
    columns = dict(zip(learned.derivation.names, learned.cross_fitted(2), strict=True))
    x, wanted = encoder.encode(table), with_features(encoder, features)
    wanted = wanted.encode(table.with_columns(columns))
    np.testing.assert_array_equal(spliced(x, 1, features, 2), wanted)
    assert peak_megabytes(lambda: spliced(x, 1, features, 2)) < 1.8 * wanted.nbytes / 1e6


def test_batches_of_many_sizes_leave_few_buffers_behind():
    X = np.random.default_rng(0).normal(size=(400, 5))
    model = TabularRegressor("fast", epochs=1).fit(X, X[:, 0])
    whole = model.predict(X)

    def predict_in_many_sizes():
        for size in range(2, 400, 7):
            np.testing.assert_array_equal(model.predict(X[:size]), whole[:size])

    assert peak_megabytes(predict_in_many_sizes) < 8
