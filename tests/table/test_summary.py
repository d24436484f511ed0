"""Statistics gathered part by part are those of the whole table."""

import datetime as dt
import pickle

import numpy as np
import polars as pl
import pytest

from briskmlp import InputError
from briskmlp._files.series import RowSample, stacked
from briskmlp._training.summary import Summary
from tests.tables import dataset_of, schema_of

ROWS = 20_000


@pytest.fixture(scope="module")
def frame():
    """Each column has something in its last row that no other row has."""
    rng = np.random.default_rng(0)
    days = [dt.date(2024, 1, 1) + dt.timedelta(int(day)) for day in rng.integers(5, size=ROWS)]
    return pl.DataFrame(
        {
            "outlier": [*rng.normal(size=ROWS - 1), 1e6],
            "gap": [*rng.normal(size=ROWS - 1), None],
            "flat": [0] * (ROWS - 1) + [1],
            "level": [*rng.choice(["b", "c"], ROWS - 1), "bb"],
            "stray": [*map(str, rng.integers(100, 999, size=ROWS - 1)), "5 or so"],
            "day": [*days[1:], dt.date(2026, 1, 1)],
        }
    )


def merged(kind, parts):
    return kind.merged([kind.merged(parts[:3]), *parts[3:]])


@pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")
def test_a_small_sample_gives_the_types_of_the_whole(frame):
    rng = np.random.default_rng(1)
    sample = merged(RowSample, [RowSample.of(part, 0.02, rng) for part in frame.iter_slices(3000)])
    assert sample.rows == ROWS
    assert sample.frame.height < 600
    found, wanted = schema_of(sample.frame).columns, schema_of(frame).columns
    assert [(c.kind, c.missing) for c in found] == [(c.kind, c.missing) for c in wanted]


@pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")
def test_the_encoder_and_the_target_miss_nothing_rare(frame):
    schema = schema_of(frame)
    parts = [dataset_of(part, part["outlier"], schema) for part in frame.iter_slices(3000)]
    whole, sampled = (
        merged(
            Summary, [Summary.of(schema.used, False, rate, 0, *each) for each in enumerate(parts)]
        )
        for rate in (1.0, 0.05)
    )
    assert sampled.target_values.ravel().tolist() == [frame["outlier"].min(), 1e6]
    whole, sampled = whole.encoder(schema), sampled.encoder(schema)
    assert sampled.categories == whole.categories
    assert [n.column for n in sampled.numbers] == [n.column for n in whole.numbers]
    for number in sampled.numbers:
        values = np.concatenate([part.table[number.column] for part in parts])
        assert (
            number.part != "value"
            or number.low <= np.nanmin(values) < np.nanmax(values) <= number.high
        )
    assert sampled.numbers[0].scale == pytest.approx(whole.numbers[0].scale, rel=0.15)


def test_classes_add_up_with_their_weights():
    def of(y, weights=None):
        return Summary.of((), True, 1.0, 0, 0, dataset_of({"x": [0, 1]}, y, weights=weights))

    both = Summary.merged([of([7, 7], np.array([1.0, 2.0])), of([7, 3], np.ones(2))])
    assert (both.target_values.tolist(), both.class_totals.tolist()) == ([3, 7], [1, 4])
    with pytest.raises(InputError, match="mixes text"):
        Summary.merged([of([7, 3]), of(["a", "b"])])


def test_an_empty_part_does_not_decide_a_type():
    empty = pl.DataFrame({"a": pl.Series([None], dtype=pl.Float64)})
    assert stacked([empty, pl.DataFrame({"a": [True]})])["a"].to_list() == [None, True]


def test_a_sample_does_not_hold_the_text_that_it_was_drawn_from():
    text = pl.DataFrame({"a": [f"{'long text ' * 10}{row}" for row in range(20_000)]})
    assert len(pickle.dumps(RowSample.of(text, 0.01, np.random.default_rng(0)))) < 100_000
