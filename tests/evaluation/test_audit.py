import numpy as np
import polars as pl
import pytest

from briskmlp._evaluation import audit
from tests.tables import dataset_of, table_of

ROWS = 600


def innocent(rng):
    """Columns that say nothing, of kinds that could be mistaken for a leak."""
    return {
        "noise": rng.normal(size=ROWS),
        "flag": rng.integers(2, size=ROWS).astype(float),
        "nearly_unique": [f"k{row * 9 // 10:04}" for row in range(ROWS)],
        "nearly_constant": [None] * (ROWS - 2) + [1.0, 2.0],
    }


@pytest.mark.parametrize("share", [0.5, 0.03])
@pytest.mark.parametrize("kind", ["number", "words", "gap"])
def test_a_column_that_gives_a_class_away(kind, share):
    rng = np.random.default_rng(0)
    y = np.sort(rng.random(ROWS) < share).astype(int)  # as a file that is sorted by its target
    leak = {
        "number": y + rng.random(ROWS),
        "words": [f"reason {2 * rng.integers(10) + label}" for label in y],
        "gap": [rng.random() if label else None for label in y],
    }[kind]
    useful = y + rng.normal(0, 0.5, ROWS)
    frame = pl.DataFrame(innocent(rng) | {"useful": useful, "leak": leak})
    (warning,) = audit.leak_warnings(table_of(frame), y, True)
    assert warning.startswith("Column 'leak' gives the target away")


def test_a_column_that_gives_a_number_away():
    rng = np.random.default_rng(0)
    z = rng.normal(size=ROWS)
    others = innocent(rng) | {"useful": z + rng.normal(0, 0.4, ROWS)}
    assert not audit.leak_warnings(table_of(others), np.exp(3 * z), False)
    frame = pl.DataFrame(others | {"log": -z + rng.normal(0, 0.03, ROWS)})
    assert audit.leak_warnings(table_of(frame), np.exp(3 * z), False)[0].startswith("Column 'log' ")


def test_a_few_rows_prove_nothing():
    assert not audit.leak_warnings(table_of({"x": np.arange(8.0)}), np.arange(8) // 4, True)


def test_only_equal_rows_hash_alike():
    frame = pl.DataFrame(
        {"a": [1.0, 2.0, 1.0, 0.0, None, 1.0], "b": [2.0, 1.0, 2.0, 0.0, 0.0, 2.0], "c": ["x"] * 6}
    )
    hashes = audit.row_hashes(dataset_of(frame, [0, 0, 1, 0, 0, 0]), True)
    assert hashes[0] == hashes[5]
    assert len(set(hashes)) == 5


def test_a_sketch_estimates_the_share_of_training_rows():
    data = dataset_of(pl.DataFrame({"x": np.arange(40_000.0)}), np.zeros(40_000))
    sketch = audit.sketch_of(audit.row_hashes(data, False)[:20_000], 0.0)
    assert not audit.overlap_warnings(sketch, data.take(np.arange(20_000, 40_000)), False)
    (warning,) = audit.overlap_warnings(sketch, data, False)
    assert 44 <= int(warning.split()[1][:-1]) <= 56


def test_a_sketch_says_nothing_of_the_targets():
    frame = pl.DataFrame({"x": np.arange(50.0)})
    first, second = (audit.row_hashes(dataset_of(frame, np.full(50, y)), False) for y in (1.0, 2.0))
    assert audit.sketch_of(first, 0.0) == audit.sketch_of(second, 0.0)


@pytest.mark.parametrize("values", [10, 3000])
def test_features_that_recur_by_chance_are_no_overlap(values):
    x = np.random.default_rng(0).integers(values, size=(3, 800)).astype(float)
    train, test, new = (dataset_of(pl.DataFrame({"x": part}), np.zeros(800)) for part in x)
    hashes = audit.row_hashes(train, False)
    sketch = audit.sketch_of(hashes, audit.shared_features(hashes, audit.row_hashes(test, False)))
    assert not audit.overlap_warnings(sketch, new, False)
    assert bool(audit.overlap_warnings(sketch, train, False)) == (values == 3000)
