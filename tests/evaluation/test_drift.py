"""Drift is found where it is, and seldom where it is not. Every simulation is seeded."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import briskmlp
from briskmlp import InputError, MLPRegressor, TabularClassifier, TabularRegressor, drift
from briskmlp._evaluation.changes import ColumnChange, Tally
from briskmlp._evaluation.drift import FALSE_ALARMS, measure_drift
from briskmlp._model.profile import Histogram
from briskmlp._table.cells import Objects
from briskmlp._table.features import fit_category
from briskmlp._table.kinds.numbers import NumberColumn
from tests.tables import table_of

pytestmark = pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "months": rng.gamma(3, 9, rows).round(),
            "noise": rng.normal(size=rows),
            "calls": rng.poisson(0.7, rows),
            "spend": np.where(rng.random(rows) < 0.05, np.nan, rng.lognormal(3, 1, rows)),
            "plan": rng.choice(["basic", "plus", "pro", "trial"], rows, p=[0.5, 0.25, 0.17, 0.08]),
            "town": [f"t{n}" for n in rng.zipf(1.4, rows) % 3000],
            "joined": pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 700, rows), "D"),
        }
    )


@pytest.fixture(scope="module")
def model():
    X = customers(1500, 0)
    return TabularRegressor("fast", epochs=15).fit(X, X.months + 8 * (X.plan == "pro"))


def described(found):
    return {column.name: str(column) for column in found.columns if column.drifted}


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("months", lambda X: X.months / 12, r"^months: median 2(\.\d)?, was 2\d$"),
        ("noise", lambda X: X.noise * 2, r"\d+% from \S+ to \S+, was \d+%"),
        ("calls", lambda X: X.calls * 100, "median"),
        ("plan", lambda X: X.plan.replace("trial", "basic"), "'trial' gone, was [6-9]%"),
        ("plan", lambda X: X.plan.replace("pro", "max"), r"new levels in 1\d%, such as 'max'"),
        ("spend", lambda X: X.spend.mask(X.index % 5 == 0), r"missing in 2\d%, was [4-6]%"),
        ("town", lambda X: None, "missing in 100%, was 0%"),
        (
            "joined",
            lambda X: X.joined + pd.Timedelta(days=700),
            r"median 202[45]\S+, was 202[23]\S+$",
        ),
    ],
)
def test_a_change_is_found_in_500_rows_and_put_in_words(model, name, change, words):
    found = described(drift(model, customers(500, 1).assign(**{name: change})))
    assert list(found) == [name]
    assert pd.Series([found[name]]).str.count(words).item(), found


def test_a_small_change_is_no_alarm_however_many_the_rows(model):
    X = customers(60_000, 2)
    X = X.assign(months=X.months + 0.01, noise=X.noise + 0.05, spend=X.spend * 1.02)
    found = drift(model, X.assign(calls=X.calls.mask(X.index % 200 == 0)))
    assert (found.drifted, found.predictions.changed, found.rows) == ([], False, 60_000)


def test_the_column_that_the_model_relies_on_comes_first(model):
    X = customers(500, 3)
    found = drift(model, X.assign(noise=X.noise + 9, months=X.months * 1.6))
    first, second = found.columns[:2]
    assert found.drifted == ["months", "noise"]
    assert first.size < second.size
    assert found.predictions.changed
    assert found.predictions.mean > found.predictions.training_mean
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["drifted"] == found.drifted
    assert sum(each.now for each in first.bins) == pytest.approx(1)


def alarms(draw, trained_rows, new_rows, columns, rng, change=lambda values: values, size=1):
    """Whether any of a table's columns is flagged. Rows come in groups of `size`."""
    for position in range(columns):
        old, new = draw(rng, trained_rows, position), change(draw(rng, new_rows, position))
        category = None
        if old.dtype.kind == "U":
            old, new = Objects.of(old.tolist()), Objects.of(new.tolist())
            category = fit_category("a", old.counts())
        histogram = Histogram.fit("a", old, np.arange(len(old)) // size if size > 1 else None)
        tally = Tally(np.zeros(1 + histogram.n_bins, int))
        tally.add(histogram, new, category)
        chance = FALSE_ALARMS / (3 * columns)
        if ColumnChange(NumberColumn("a"), histogram, tally, new, category, chance, True).result()[
            0
        ]:
            return True
    return False


def mixed(rng, rows, position):
    return [
        lambda: rng.normal(size=rows),
        lambda: rng.integers(0, 100, rows).astype(str),
        lambda: np.where(rng.random(rows) < 0.7, 0, rng.lognormal(size=rows)),
        lambda: (rng.zipf(1.3, rows) % 5000).astype(str),
        lambda: np.where(rng.random(rows) < 0.03, np.nan, rng.poisson(2, rows)),
    ][position % 5]()


@pytest.mark.parametrize(
    ("trained_rows", "new_rows", "columns"), [(60, 2000, 2), (1000, 500, 5), (300, 30, 10)]
)
def test_fresh_rows_seldom_raise_an_alarm(trained_rows, new_rows, columns):
    rng = np.random.default_rng(0)
    assert sum(alarms(mixed, trained_rows, new_rows, columns, rng) for _ in range(150)) <= 2


def test_rows_of_one_group_count_as_few():
    def patients(rng, rows, position):
        return np.repeat(rng.normal(size=rows // 20), 20)

    rng = np.random.default_rng(0)
    assert sum(alarms(patients, 1000, 500, 1, rng, size=20) for _ in range(60)) <= 1
    assert sum(alarms(patients, 1000, 500, 1, rng) for _ in range(60)) > 30


def test_half_a_standard_deviation_is_nearly_always_found():
    rng = np.random.default_rng(0)
    assert sum(alarms(mixed, 1000, 500, 1, rng, lambda x: x + 0.5) for _ in range(100)) >= 98


def test_batches_a_file_and_a_predictor_give_the_same(model):
    X = customers(600, 4).assign(months=lambda X: X.months * 2)
    whole, table = drift(model, X), table_of(X, model._model.schema)
    parts = [table.take(slice(start, start + 250)) for start in (0, 250, 500, 750)]
    assert measure_drift(model._model, parts, None) == whole
    briskmlp.save(model, file := io.BytesIO())
    for load in briskmlp.load, briskmlp.load_predictor:
        assert drift(load(io.BytesIO(file.getvalue())), X) == whole


def test_an_older_model_goes_by_its_ranges_and_levels(model):
    older, X = replace(model._model, profile=None, background=None), customers(500, 5)
    assert not measure_drift(older, [table_of(X, older.schema)], None).drifted
    X = X.assign(months=X.months / 12, spend=X.spend * 100, plan=X.plan.replace("plus", "new"))
    found = measure_drift(older, [table_of(X.assign(noise=None), older.schema)], None)
    assert set(found.drifted) == {"months", "spend", "plan", "noise"}
    assert "keeps no histograms" in str(found)


def test_texts_lists_and_classes():
    rng = np.random.default_rng(0)
    notes = [" ".join(rng.choice(["late", "fine", "rude"], n)) for n in rng.integers(2, 9, 300)]
    X = pd.DataFrame({"note": notes, "vector": list(rng.normal(size=(300, 3)))})
    y = X.note.str.startswith("rude")
    model = TabularClassifier("fast", epochs=2, text="note", numeric="vector").fit(X, y)
    assert not drift(model, X).drifted
    found = drift(model, X.assign(note=X.note * 3, vector=X.vector * 5))
    assert sorted(text.split()[2] for text in described(found).values()) == ["length", "norm"]
    assert "probability of 'true'" in found.predictions.description


def test_the_time_column_is_no_alarm_and_an_update_quiets_the_others():
    X, later = customers(400, 7), customers(400, 8)
    later = later.assign(joined=later.joined + pd.Timedelta(days=700), noise=later.noise + 2)
    model = TabularRegressor("fast", epochs=3).fit(X, X.months, time="joined")
    found = drift(model, later)
    assert found.drifted == ["noise"]
    assert [(c.name, c.size > 0.9) for c in found.columns if c.is_time] == [("joined", True)]
    assert not drift(model.update(later, later.months), later).drifted


def test_a_small_update_is_no_shift_of_the_predictions():
    X = customers(400, 9)
    model = TabularRegressor("fast", epochs=10).fit(X, X.months)
    before = model.predict(X).mean()
    model.update(X[:150], X.months[:150] + 30)
    assert model.predict(X).mean() > before + 4
    assert not drift(model, X).predictions.changed


def test_of_several_targets_the_one_that_moved_is_named():
    X = customers(400, 10)
    Y = pd.DataFrame({"calm": X.calls > 0, "loyal": X.months > 25})
    model = TabularClassifier("fast", epochs=20).fit(X, Y)
    assert drift(model, X.assign(months=90.0)).predictions.output == "loyal"


def test_a_histogram_shows_no_value_of_few_rows():
    values = np.random.default_rng(0).lognormal(10, 1, 40)
    for count in 1, 2, 3, 40:
        histogram = Histogram.fit("a", values[:count], None)
        assert not set(values) & {*histogram.edges, histogram.median}
    assert Histogram.fit("a", Objects(["x"] * 3 + ["Ann"] * 2), None).levels == ("x",)


def test_what_cannot_be_compared_is_refused(model):
    X = customers(20, 6)
    with pytest.raises(InputError, match="not fitted"):
        drift(TabularRegressor(), X)
    with pytest.raises(InputError, match="this is a MLPRegressor"):
        drift(MLPRegressor(), X)
    with pytest.raises(InputError, match="'plan'"):
        drift(model, X.drop(columns="plan"))
