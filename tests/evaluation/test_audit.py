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
