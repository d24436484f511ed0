"""A model recognises the rows that it was trained on."""

import numpy as np
import polars as pl
import pytest

from briskmlp import DataWarning, TabularRegressor, evaluate
from briskmlp._model.sketch import RowSketch, least_hashes, merged_hashes
from tests.tables import dataset_of


def rows(x, y=0.0):
    return dataset_of(pl.DataFrame({"x": np.array(x, float)}), np.full(len(x), y))


def sketch_of(*parts):
    return RowSketch.of(merged_hashes(least_hashes(0, part) for part in parts), False)


def test_a_sketch_estimates_the_share_of_training_rows():
    sketch = sketch_of(rows(range(5000)), rows(range(5000, 20_000)))
    assert sketch == sketch_of(rows(range(20_000), y=1.0))
    assert sketch.share_seen(rows(range(20_000, 40_000)).table.row_hashes()) == 0
    assert 0.44 < sketch.share_seen(rows(range(40_000)).table.row_hashes()) < 0.56


@pytest.mark.parametrize("values", [10, 3000])
def test_features_that_recur_by_chance_are_not_taken_for_training_rows(values):
    train, new = map(rows, np.random.default_rng(0).integers(values, size=(2, 800)))
    assert sketch_of(train).share_seen(new.table.row_hashes()) == 0
    assert sketch_of(train).share_seen(train.table.row_hashes()) == (values == 3000)


def test_evaluate_recognises_the_rows_of_a_fit_and_of_an_update():
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = X.sum(axis=1)
    model = TabularRegressor("fast", epochs=3).fit(X[:100], y[:100])
    assert evaluate(model, X[100:], y[100:]).warnings == ()
    with pytest.warns(DataWarning, match="About 67% of these rows"):
        evaluate(model.update(X[100:200], y[100:200]), X, y)
