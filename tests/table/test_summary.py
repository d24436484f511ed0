"""Statistics gathered part by part are those of the whole table."""

import datetime as dt
import pickle

import numpy as np
import polars as pl
import pytest

from briskmlp import InputError
from briskmlp._model.encoder_fitting import fit_encoder
from briskmlp._model.target import RegressionTarget
from briskmlp._table import sampling
from briskmlp._table.conversion import typed_frame
from briskmlp._table.inference import infer_columns
from briskmlp._table.sampling import Sample, sample_in_one_pass, stacked
from briskmlp._table.summary import Features, Targets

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


def in_parts(kind, frame, rate):
    rng = np.random.default_rng(1)
    parts = [kind.of(part, rate, rng) for part in frame.iter_slices(3000)]
    return kind.merged([kind.merged(parts[:3]), *parts[3:]])


@pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")
def test_a_small_sample_gives_the_types_of_the_whole(frame):
    sample = in_parts(Sample, frame, 0.02)
    assert sample.rows == ROWS
    assert sample.frame.height < 600
    found, wanted = infer_columns(sample.frame), infer_columns(frame)
    assert [(c.kind, c.missing) for c in found] == [(c.kind, c.missing) for c in wanted]


@pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")
def test_the_encoder_misses_nothing_rare(frame):
    columns = infer_columns(frame)
    typed = typed_frame(frame, columns)
    whole = fit_encoder(typed, columns)
    assert in_parts(Features, typed, 1.0).encoder(columns) == whole
    sampled = in_parts(Features, typed, 0.05).encoder(columns)
    assert sampled.categories == whole.categories
    ranges = [
        [(n.column, n.part, n.low, n.high) for n in encoder.numbers if n.part == "value"]
        for encoder in (sampled, whole)
    ]
    assert ranges[0] == ranges[1]
    assert sampled.numbers[0].scale == pytest.approx(whole.numbers[0].scale, rel=0.15)


@pytest.mark.parametrize("size", [1e-200, 1.0, 1e200])
def test_quantities_pool_exactly(size):
    y = size * np.sort(np.random.default_rng(0).lognormal(size=(500, 2)), axis=0)
    y[:, 1] = 3 * size
    pooled = Targets.merged([Targets.of_quantities(part) for part in np.split(y, [1, 40])]).fitted
    whole = RegressionTarget.fit(y, clip=True)
    np.testing.assert_allclose(pooled.mean + pooled.scale, whole.mean + whole.scale, rtol=1e-12)
    assert (pooled.low, pooled.high) == (whole.low, whole.high)


def test_classes_add_up_with_their_weights():
    first = Targets.of_classes(np.array([7, 7]), np.array([1.0, 2.0]))
    merged = Targets.merged([first, Targets.of_classes(np.array([7, 3]), None)])
    assert (merged.fitted.labels.tolist(), merged.totals.tolist()) == ([3, 7], [1, 4])
    with pytest.raises(InputError, match="mixes text"):
        Targets.merged([first, Targets.of_classes(np.array(["a"]), None)])


def test_an_empty_part_does_not_decide_a_type():
    empty = pl.DataFrame({"a": pl.Series([None], dtype=pl.Float64)})
    assert stacked([empty, pl.DataFrame({"a": [True]})])["a"].to_list() == [None, True]


def test_one_pass_gives_an_even_and_bounded_sample(monkeypatch):
    monkeypatch.setattr(sampling, "_SAMPLE_ROWS", (1000, 1000))
    frames = pl.DataFrame({"row": range(50_000)}).iter_slices(700)
    sample, rows = sample_in_one_pass(frames, np.random.default_rng(0))
    assert rows == 50_000
    assert np.histogram(sample["row"], 4)[0] == pytest.approx([250] * 4, abs=60)


def test_a_sample_does_not_hold_the_text_that_it_was_drawn_from():
    text = pl.DataFrame({"a": [f"{'long text ' * 10}{row}" for row in range(20_000)]})
    assert len(pickle.dumps(Sample.of(text, 0.01, np.random.default_rng(0)))) < 100_000
