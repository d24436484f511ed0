"""TabularClassifier and TabularRegressor as their users meet them."""

import datetime
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

from briskmlp import DataWarning, InputError, TabularClassifier, TabularEncoder, TabularRegressor
from briskmlp._engine.engine import Engine
from briskmlp._estimators.tabular import base
from briskmlp._training import fit, problem, rounds, search, trainer


def customers(rows=600, seed=0):
    """A mixed table, and a number that depends on every column of it."""
    rng = np.random.default_rng(seed)
    age, city = rng.normal(40, 10, rows), rng.choice(["Oslo", "Lima", "Pune", None], rows)
    joined = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=rows), "D")
    member_, unknown = rng.random(rows) < 0.5, rng.random(rows) < 0.2
    frame = pd.DataFrame(
        {
            "age": pd.array(np.where(unknown, np.nan, age), "Float64"),
            "city": pd.Categorical(city),
            "joined": joined,
            "member": member_,
        }
    )
    value = np.where(unknown, 2, (age - 40) / 10) + (city == "Lima") + member_
    return frame, value + 1.5 * (joined.day_of_week.to_numpy() >= 5)


def regressor(**settings):
    return TabularRegressor("fast", **settings)


def classifier(**settings):
    return TabularClassifier("fast", **settings)


@pytest.fixture(scope="module")
def fitted():
    return regressor().fit(*customers())


NOT_EQUIVALENT = "a row of weight 2 and a repeated row fall into other batches, folds and bins"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", [classifier(), regressor(), TabularEncoder()], ids=repr)
def test_check_estimator(estimator):
    exempt = {"check_sample_weight_equivalence_on_dense_data": NOT_EQUIVALENT}
    exempt["check_sample_weight_equivalence_on_sparse_data"] = "1.6.0 ignores the tag for sparse X"
    results = check_estimator(estimator, expected_failed_checks=exempt, on_fail=None)
    assert len(results) > 35
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_every_kind_of_column_is_learned(fitted):
    assert fitted.score(*customers(seed=1)) > 0.95
    assert [c.kind for c in fitted.columns_] == [
        "numeric",
        "categorical",
        "datetime",
        "categorical",
    ]


@pytest.mark.parametrize("preset", ["default", "best"])
def test_the_larger_presets(preset):
    frame, value = customers(150)
    test, test_value = customers(seed=1)
    assert TabularClassifier(preset).fit(frame, value > 1).score(test, test_value > 1) > 0.85


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])
def test_any_frame_gives_the_same_model(fitted, convert):
    frame, value = customers()
    np.testing.assert_array_equal(
        regressor().fit(convert(frame), value).predict(frame), fitted.predict(convert(frame))
    )


def test_the_same_model_at_any_thread_count_and_after_pickling(fitted):
    frame, value = customers()
    for other in regressor(n_jobs=1).fit(frame, value), pickle.loads(pickle.dumps(fitted)):
        np.testing.assert_array_equal(other.predict(frame), fitted.predict(frame))
    assert (
        regressor(random_state=1).fit(frame, value).predict(frame) != fitted.predict(frame)
    ).any()


def test_columns_match_by_name_and_levels_by_value(fitted):
    frame, _ = customers(50, seed=2)
    changed = frame.iloc[:, ::-1].assign(
        extra="x", city=frame.city.cat.reorder_categories(["Pune", "Oslo", "Lima"])
    )
    np.testing.assert_array_equal(fitted.predict(changed), fitted.predict(frame))
    with pytest.raises(InputError, match="'city'"):
        fitted.predict(frame.drop(columns="city"))


@pytest.mark.parametrize("name", ["", "*"])
def test_names_that_polars_gives_a_meaning(fitted, name):
    frame, value = customers()
    for old in "age", "city":
        renamed = pl.from_pandas(frame).rename({old: name})
        np.testing.assert_array_equal(
            regressor().fit(renamed, value).predict(renamed), fitted.predict(frame)
        )


def test_surprises_at_prediction_are_counted(fitted):
    frame, _ = customers(10, seed=2)
    frame = frame.assign(
        city=["Rome"] * 3 + ["Oslo"] * 7, age=[4000.0] * 2 + [40.0] * 8, member=None
    )
    with pytest.warns(DataWarning, match=r"'age'.*2 rows.*'city'.*3 rows \('Rome'\)"):
        assert np.isfinite(fitted.predict(frame)).all()


@pytest.mark.parametrize("scale", [1e-30, 1e30, 1e300])
def test_scales_outliers_and_useless_columns_cost_nothing(scale):
    def spoil(frame):
        return frame.assign(age=frame.age * scale, constant=3, empty=np.nan)

    (frame, value), (test, test_value) = customers(), customers(seed=1)
    frame.loc[0, "age"] = 1e7
    predicted = regressor().fit(spoil(frame), value * scale).predict(spoil(test)) / scale
    assert np.mean((predicted - test_value) ** 2) < 0.07 * test_value.var()


def test_identifiers_are_ignored_and_said_so_unless_overruled():
    frame, value = customers(100)
    frame["token"] = [f"k{i * 7919}z" for i in range(100)]
    with pytest.warns(DataWarning, match="'token'"):
        assert regressor().fit(frame, value).columns_[-1].kind == "ignored"
    with warnings.catch_warnings(action="error"):
        model = regressor(categorical=["token"], ignore="age").fit(frame, value)
    assert (model.columns_[0].kind, model.columns_[-1].kind) == ("ignored", "categorical")


def test_a_category_with_many_levels_is_learned():
    rng = np.random.default_rng(0)
    codes, effect = rng.integers(1000, size=24_000), rng.normal(size=1000)
    frame, y = pl.DataFrame({"shop": [f"s{code}" for code in codes]}), effect[codes]
    assert regressor().fit(frame[:20_000], y[:20_000]).score(frame[20_000:], y[20_000:]) > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda x, y: (x.assign(age=[np.inf] * 2 + [*range(28)]), y),
            "'age' has 2 infinite values",
        ),
        (lambda x, y: (x, pd.Series([np.nan, *y[1:]], name="spend")), "'spend'.*1 missing value"),
        (lambda x, y: (x, y[1:]), "30 and 29"),
        (lambda x, y: (x, ["a"] * 30), "finite numbers"),
    ],
)
def test_bad_input_is_named_and_the_old_model_stays(fitted, change, message):
    model, (frame, value) = pickle.loads(pickle.dumps(fitted)), customers(30)
    with pytest.raises(InputError, match=message):
        model.fit(*change(frame, value))
    np.testing.assert_array_equal(model.predict(frame), fitted.predict(frame))


def test_tiny_and_degenerate_tables_fit():
    frame, value = customers(40)
    labels = np.where(value > 1, "high", "low").astype(object)
    labels[0] = "once"
    assert classifier().fit(frame, labels).predict_proba(frame).shape == (40, 3)
    assert classifier().fit(frame[:10], labels[:10]).score(frame[:10], labels[:10]) >= 0.8
    assert (classifier().fit(frame, ["a"] * 40).predict_proba(frame) == np.ones((40, 1))).all()
    assert (regressor().fit(frame, np.full(40, 0.1)).predict(frame) == 0.1).all()
    blank = np.zeros((40, 2))
    assert regressor().fit(blank, value).predict(blank) == pytest.approx(value.mean(), abs=0.4)


def test_several_targets_and_clipping():
    x = np.linspace(0, 1, 300)[:, None]
    y = np.hstack([x, -1000 * x])
    clipped, free = regressor().fit(x, y), regressor(clip=False).fit(x, y)
    assert clipped.score(x, y) > 0.99
    assert clipped.predict([[1.5]]).tolist() == [[1, -1000]]
    assert free.predict([[1.5]])[0, 0] > 1.05


def test_probabilities_are_calibrated():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8000, 6))
    chance = 1 / (1 + np.exp(-2 * x[:, 0]))
    y = rng.random(8000) < chance
    p = classifier().fit(x[:3000], y[:3000]).predict_proba(x[3000:])[:, 1]
    assert log_loss(y[3000:], p) < log_loss(y[3000:], chance[3000:]) + 0.015


def test_weights():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2000, 2)), rng.random(2000) < 0.1
    by_class = classifier(class_weight="balanced").fit(x, y).predict_proba(x)[:, 1]
    by_row = classifier().fit(x, y, np.where(y, 9, 1)).predict_proba(x)[:, 1]
    assert (by_class.mean(), by_row.mean()) == pytest.approx((0.5, 0.5), abs=0.08)
    absent = classifier().fit(x, y, np.arange(2000) < 500).predict_proba(x)
    np.testing.assert_allclose(
        absent, classifier().fit(x[:500], y[:500]).predict_proba(x), atol=1e-6
    )


def test_the_users_validation_set_chooses():
    (frame, value), (held, held_value) = customers(), customers(200, seed=1)
    agreeing = regressor().fit(frame, value, X_val=held, y_val=held_value)
    opposed = regressor().fit(frame, value, X_val=held, y_val=-held_value)
    assert min(agreeing.validation_loss_curve_) < 0.1 < min(opposed.validation_loss_curve_)
    assert agreeing.score(held, held_value) > opposed.score(held, held_value)
    with pytest.raises(InputError, match="together"):
        regressor().fit(frame, value, X_val=held)


def test_groups_keep_a_customer_out_of_its_own_validation():
    rng = np.random.default_rng(0)
    customer = np.repeat(np.arange(100), 6)
    x, y = rng.normal(size=(100, 4))[customer], rng.normal(size=100)[customer]
    x += 1e-3 * rng.normal(size=x.shape)  # or they would be copies, which share a fold anyway
    assert min(regressor().fit(x, y).validation_loss_curve_) < 0.4
    assert min(regressor().fit(x, y, groups=customer.astype(str)).validation_loss_curve_) > 0.7


@pytest.mark.parametrize("limit", [10, 40])
def test_the_time_limit_shortens_the_run_and_still_anneals(monkeypatch, limit):
    """On a clock that ticks with each batch, so that the test does not depend on the machine."""
    clock, rates, train = [0.0], {}, Engine.train

    def ticking(engine, rows, order, batch_size, schedule):
        clock[0] += 0.01 * len(schedule)
        rates.setdefault(engine, []).extend(schedule[:, 0])
        return train(engine, rows, order, batch_size, schedule)

    monkeypatch.setattr(Engine, "train", ticking)
    for module in base, fit, problem, rounds, search, trainer:
        monkeypatch.setattr(module, "working_time", lambda: clock[0])
    model = TabularRegressor(time_limit=limit, n_jobs=1).fit(*customers())
    assert 0.6 * limit <= clock[0] <= 1.05 * limit
    runs = [own for own in rates.values() if len(own) > 50]
    assert runs
    assert all(own[-1] < 0.05 * max(own) for own in runs)
    assert model.score(*customers(seed=1)) > 0.9


@pytest.mark.usefixtures("ctrl_c_after_one_network")
def test_ctrl_c_leaves_the_best_model_so_far():
    model = regressor(n_jobs=1)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*customers())
    assert model.score(*customers(seed=1)) > 0.9


def test_verbose_shows_a_bar(capsys):
    regressor(verbose=True).fit(*customers(50))
    captured = capsys.readouterr()
    assert (captured.out, "100%" in captured.err) == ("", True)


def test_the_encoder_names_its_features():
    frame = pl.DataFrame(
        {
            "size": [1.0, 2.0, None, 3.0, 1e9],
            "colour": ["red", "red", "blue", None, "blue"],
            "day": [datetime.date(2024, 1, day) for day in (1, 2, 3, 9, 20)],
        }
    )
    out = TabularEncoder().set_output(transform="polars").fit_transform(frame)
    assert out.columns == [
        *("size", "day", "day:weekday", "size:missing"),
        *("colour:missing", "colour=blue", "colour=red"),
    ]
    assert out["size:missing"].to_list() == [0, 0, 1, 0, 0]
    assert out["colour=red"].to_list() == [1, 1, 0, 0, 0]
    assert out["size"].abs().max() <= 3


def test_the_encoder_bounds_its_width():
    frame = pl.DataFrame({"shop": [f"s{i % 100_000}" for i in range(200_000)] + ["big"] * 9})
    encoder = TabularEncoder(categorical="shop", max_levels=5)
    assert encoder.fit_transform(frame).sum(axis=0).tolist() == [200_000]
    assert encoder.get_feature_names_out().tolist() == ["shop:other"]
