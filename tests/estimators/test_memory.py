"""Memory follows the input and the output."""

import itertools
import tracemalloc

import numpy as np

from briskmlp import TabularClassifier, TabularRegressor
from briskmlp._derived.features import Features, with_features
from briskmlp._derived.statistics import Codebook, fit_statistics
from briskmlp._engine.rows import Rows
from briskmlp._model.encoder import Encoder
from briskmlp._table.features import fit_number
from briskmlp._table.table import Table
from briskmlp._training import inputs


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


def test_a_network_holds_no_table_of_its_derived_columns():
    rng, rows = np.random.default_rng(0), 100_000
    table = Table({name: rng.integers(20, size=rows).astype(float) for name in "abcdef"}, rows)
    books = [Codebook(name, whole=(*range(20),)) for name in table.columns]
    crosses, y = list(itertools.combinations(books, 2)), rng.normal(size=(rows, 1))
    folds = np.arange(rows) % 5
    learned = fit_statistics(crosses, table, y, np.ones(rows), folds, [], np.arange(1))
    features, encoder = [Features.of(learned, 0)], Encoder((fit_number("a", table["a"]),), ())
    columns = dict(zip(learned.derivation.names, learned.cross_fitted(2), strict=True))
    x, wanted = encoder.encode(table), with_features(encoder, features)
    wanted = wanted.encode(table.with_columns(columns))
    shared, order = Rows.of(x, y, dtype=np.float32), rng.permutation(rows)[:3000]

    def read():
        own = inputs.Inputs.of(shared, 1, [each.encoded(2) for each in features])
        np.testing.assert_array_equal(own[order], wanted[order])

    assert peak_megabytes(read) < 0.25 * wanted.nbytes / 1e6


def test_training_in_pieces_gives_the_same_model(monkeypatch):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.lognormal(size=(900, 3)), rng.integers(20, size=(900, 2))])
    y = np.sin(3 * (X[:, 0] - X[:, 1])) + rng.normal(size=20)[X[:, 3].astype(int)]
    model = TabularRegressor(epochs=2, hidden_layer_sizes=16, random_state=0)
    weights = rng.uniform(1, 2, 900)
    whole = model.fit(X, y, weights).predict(X)
    assert {own.kind for own in model._model.ensemble.encoder.derived} >= {"statistics"}
    for name, numbers in ("WHOLE", 0), ("PIECE", 1), ("BLOCK", 1000):
        monkeypatch.setattr(inputs, f"_{name}_NUMBERS", numbers)
    np.testing.assert_allclose(model.fit(X, y, weights).predict(X), whole, atol=1e-4)


def test_batches_of_many_sizes_leave_few_buffers_behind():
    X = np.random.default_rng(0).normal(size=(400, 5))
    model = TabularRegressor("fast", epochs=1).fit(X, X[:, 0])
    whole = model.predict(X)

    def predict_in_many_sizes():
        for size in range(2, 400, 7):
            np.testing.assert_array_equal(model.predict(X[:size]), whole[:size])

    assert peak_megabytes(predict_in_many_sizes) < 8
