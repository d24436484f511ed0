"""Fits with times and groups, and calibration on recent rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

from briskmlp import InputError, TabularClassifier, TabularRegressor, evaluate
from tests.estimators.test_decisions import copies

pytestmark = pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")


def days(count, rows_a_day, seed=0):
    rng = np.random.default_rng(seed)
    day = np.repeat(np.arange(count), rows_a_day)
    X = pd.DataFrame({"date": pd.Timestamp("2021-03-01") + pd.to_timedelta(day, "D")})
    return X.assign(x=rng.normal(size=len(day))), day, rng


def coverage(model, X, y):
    low, high = model.predict_interval(X, 0.9).T
    return np.mean((low <= y) & (y <= high))


def test_a_trend_goes_on_in_time_alone_and_stays_above_zero():
    X, day, rng = days(300, 3)
    y = 60 + 0.2 * day - 10 * X.x + rng.normal(size=len(day))
    model = TabularRegressor("fast").fit(X, y, time="date")
    later = pd.DataFrame(
        {"date": pd.Timestamp("2021-03-01") + pd.Timedelta(days=500), "x": [0, -99]}
    )
    usual, far = model.predict(later)
    assert usual == pytest.approx(160, abs=4)
    assert far < usual + 60
    falling = TabularRegressor("fast").fit(X, y.max() - y, time="date")
    assert falling.predict(later.assign(date=pd.Timestamp("2030-01-01"))).tolist() == [0, 0]


def test_a_counter_is_a_time_and_not_an_identifier():
    y = 2.0 * np.arange(400) + np.random.default_rng(0).normal(size=400)
    model = TabularRegressor("fast").fit(pd.DataFrame({"id": np.arange(400)}), y, time="id")
    assert model.predict({"id": [600]})[0] == pytest.approx(1200, rel=0.02)


def test_names_and_values_give_one_model_which_remembers_the_names():
    X, _, rng = days(60, 5)
    X, y = X.assign(shop=rng.choice(list("abcdefghij"), 300)), X.x + rng.normal(size=300)
    named = TabularRegressor("fast").fit(X, y, time="date", groups="shop")
    given = TabularRegressor("fast").fit(X[["date", "x"]], y, time=X.date, groups=X.shop)
    np.testing.assert_array_equal(named.predict(X[["date", "x"]]), given.predict(X))
    record = copies(named)[0]._model.training
    assert (record.time, record.group, record.rows, record.groups) == ("date", "shop", 300, 10)
    assert record.span == ("2021-03-01", "2021-04-29")


def test_intervals_allow_for_a_shock_that_a_days_rows_share():
    X, day, rng = days(900, 8)
    y = X.x + rng.normal(size=900)[day] + 0.3 * rng.normal(size=len(day))
    model = TabularRegressor("fast", intervals=True).fit(X[:2400], y[:2400], time="date")
    assert 0.85 < coverage(model, X[2400:], y[2400:]) < 0.96


def test_recent_rows_count_for_more_only_where_it_pays():
    X, day, rng = days(400, 4)
    X, noise = X[["x"]], 0.3 * rng.normal(size=len(day))
    drifting = TabularRegressor("fast").fit(X, (1 - day / 200) * X.x + noise, time=day)
    assert np.diff(drifting.predict({"x": [0, 1]}))[0] < -0.5
    steady = TabularRegressor("fast").fit(X, X.x + noise, time=day)
    assert np.sqrt(np.mean((steady.predict(X) - X.x) ** 2)) < 0.06


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"time": [None, *range(39)]}, "time.* is missing in 1 row"),
        ({"time": ["soon", "late"] * 20}, "must hold dates, numbers or periods"),
        ({"time": "when"}, "no column named 'when'"),
        ({"time": range(39)}, "each of the 40 rows"),
        ({"groups": ["a"] * 40}, "too few groups"),
    ],
)
def test_unusable_times_and_groups_are_named(arguments, message):
    X, _, _ = days(40, 1)
    with pytest.raises(InputError, match=message):
        TabularRegressor("fast").fit(X, X.x, **arguments)


@pytest.mark.parametrize("classes", [2, 4])
def test_calibrating_finds_new_base_rates_and_trains_nothing(classes):
    rng = np.random.default_rng(0)
    X, slopes = rng.normal(size=(6000, 2)), rng.normal(size=(2, classes))

    def drawn(chances):
        return (chances.cumsum(axis=1) < rng.random((6000, 1))).sum(axis=1)

    model = TabularClassifier("fast").fit(X, drawn(softmax(2 * X @ slopes, axis=1)))
    now = softmax(X @ slopes + np.arange(classes), axis=1)
    y, hidden = drawn(now), model._model.ensemble.networks[0].weights[0]
    assert log_loss(y, model.predict_proba(X)) > 1.1 * log_loss(y, now)
    assert model.calibrate(X[:1500], y[:1500]) is model
    for own in model, *copies(model):
        assert log_loss(y, own.predict_proba(X)) < 1.03 * log_loss(y, now)
        assert own.predict_proba(X).mean(axis=0) == pytest.approx(now.mean(axis=0), abs=0.03)
    np.testing.assert_array_equal(model._model.ensemble.networks[0].weights[0], hidden)


def test_calibrating_refits_intervals_and_refuses_what_has_none():
    X, _, rng = days(3000, 1)
    X, noise = X[["x"]], rng.normal(size=3000)
    model = TabularRegressor("fast", intervals=True).fit(X[:600], (X.x + noise)[:600])
    y, before = X.x + 1 + 3 * noise, model.predict(X)
    assert coverage(model, X, y) < 0.5
    assert coverage(model.calibrate(X[600:1200], y[600:1200]), X, y) == pytest.approx(0.9, abs=0.04)
    np.testing.assert_array_equal(model.predict(X), before)
    with pytest.raises(InputError, match="at least 20 rows"):
        model.calibrate(X[:9], y[:9])
    with pytest.raises(InputError, match="intervals=True"):
        TabularRegressor("fast").fit(X[:50], y[:50]).calibrate(X, y)


def test_calibrating_on_one_class_gives_no_certainty():
    X = np.random.default_rng(0).normal(size=(200, 1))
    model = TabularClassifier("fast").fit(X, X[:, 0] > 0).calibrate(X[:30], [True] * 30)
    assert 0.5 < model.predict_proba(X)[:, 1].mean() < expit(5)


@pytest.mark.parametrize("role", ["groups", "time"])
@pytest.mark.parametrize("networks", [1, 2])
def test_three_groups_or_times_are_enough_for_intervals(role, networks):
    X, day, _ = days(3, 60)
    model = TabularRegressor("fast", intervals=True, n_networks=networks, epochs=2)
    assert model.fit(X[["x"]], X.x, **{role: day}).predict_interval(X).shape == (180, 2)


def test_one_time_for_all_rows_gives_ordinary_folds():
    X, _, _ = days(1, 120)
    model = TabularRegressor("fast", intervals=True, epochs=2)
    wanted = model.fit(X, X.x).predict_interval(X)
    np.testing.assert_array_equal(model.fit(X, X.x, time="date").predict_interval(X), wanted)


def test_times_are_read_as_any_column_is():
    X, day, _ = days(12, 5)
    model = TabularRegressor("fast", day_first=True, epochs=1)
    for rows, time in [
        (X[["x"]], X.date.dt.strftime("%d/%m/%Y")),
        (X.astype({"date": "category"}), np.int64(0)),
    ]:
        assert model.fit(rows, day, time=time)._model.training.span == ("2021-03-01", "2021-03-12")
    assert model.columns_[0].kind == "datetime"


def test_a_column_of_groups_cannot_be_asked_for_as_a_feature():
    X, day, _ = days(12, 5)
    with pytest.raises(InputError, match="'shop' holds the groups"):
        TabularRegressor("fast", categorical="shop").fit(X.assign(shop=day), day, groups="shop")


@pytest.mark.filterwarnings("error::scipy.linalg.LinAlgWarning")
def test_a_heavy_tail_does_not_upset_the_search_for_a_trend():
    X, day, rng = days(150, 2)
    X["amount"] = np.exp(8 * rng.normal(size=300))
    model = TabularRegressor("fast", epochs=1).fit(X, day + X.x, time="date")
    assert model._model.trend.columns == ("date",)


def stamps(form):
    """Rising instants, whose local clocks jump back and forth, or go back in the autumn."""
    instants = pd.date_range("2023-10-28 22:30", periods=200, freq="1min", tz="UTC")
    if form == "named zone":
        return instants.tz_convert("Europe/Berlin")
    zones = ["Asia/Kathmandu", "America/Denver"] * 100
    return [
        moment.tz_convert(zone).isoformat() for moment, zone in zip(instants, zones, strict=True)
    ]


@pytest.mark.parametrize("form", ["named zone", "offsets"])
@pytest.mark.parametrize("is_feature", [True, False])
def test_stamps_with_several_offsets_are_ordered_by_their_instant(form, is_feature):
    X = pd.DataFrame({"at": stamps(form), "x": np.arange(200.0) % 7})
    y = 1.0 * (np.arange(200) >= 160)  # so the latest fifth is all 1, and training all 0
    X, time = (X, "at") if is_feature else (X[["x"]], X["at"])
    model = make_pipeline(make_column_transformer(("passthrough", ["x"])), DummyRegressor())
    assert evaluate(model, X, y, time=time).metrics["mae"] == 1


def test_a_trend_goes_on_in_times_that_are_read_on_a_local_clock():
    X, day, rng = days(300, 3)
    X["date"] = X.date.dt.tz_localize("Europe/Berlin")
    model = TabularRegressor("fast").fit(X, 0.2 * day + rng.normal(size=len(day)), time="date")
    later = X[:1].assign(date=X.date[0] + pd.Timedelta(days=500))
    assert model.predict(later)[0] == pytest.approx(100, abs=4)
