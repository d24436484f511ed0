"""Losses, intervals, monotone constraints, thresholds, trends and distillation."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import briskmlp
from briskmlp import InputError, TabularClassifier, TabularRegressor
from briskmlp._export.inputs import inputs_for

onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({name: rng.uniform(0, 1, rows) for name in ("income", "debt", "noise")})
    return X.assign(plan=rng.choice(["gold", "basic", "trial"], rows)), rng


def run_onnx(model, X, tmp_path):
    briskmlp.to_onnx(model, tmp_path / "model.onnx")
    schema = model._model.schema
    table = model._read(schema, X)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    outputs = session.run(
        None, {each.name: each.feed(table) for each in inputs_for(schema.columns)}
    )
    return dict(zip((output.name for output in session.get_outputs()), outputs, strict=True))


def copies(model):
    briskmlp.save(model, file := io.BytesIO())
    return briskmlp.load(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model))


def noisy_amounts(rows, seed):
    X, rng = customers(rows, seed)
    return X, 10 * X.income + (0.2 + 2 * X.debt) * rng.normal(size=rows)


@pytest.fixture(scope="module")
def ranged():
    return TabularRegressor("fast", intervals=True, clip=False).fit(*noisy_amounts(12_000, 0))


def test_intervals_cover_and_widen_with_the_noise(ranged):
    X, y = noisy_amounts(6000, 1)
    for coverage in 0.5, 0.9:
        low, high = ranged.predict_interval(X, coverage).T
        assert np.mean((low <= y) & (y <= high)) == pytest.approx(coverage, abs=0.03)
    width = high - low
    assert width[X.debt > 0.8].mean() > 3 * width[X.debt < 0.2].mean()


def test_quantiles_never_cross_even_far_from_the_data(ranged):
    X = customers(300, 2)[0]
    X[["income", "debt"]] = np.random.default_rng(0).standard_cauchy((300, 2))
    quantiles = ranged.predict_quantiles(X, np.linspace(0.002, 0.998, 301))
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()


def test_intervals_and_a_trend_travel(ranged, tmp_path):
    X, levels = customers(50, 3)[0], [0.05, 0.5, 0.95]
    expected = ranged.predict_quantiles(X, levels)
    assert ranged.columns_[0].derived == ("trend in income",)
    for copy in copies(ranged):
        np.testing.assert_array_equal(copy.predict_quantiles(X, levels), expected)
    exported = run_onnx(ranged, X, tmp_path)
    np.testing.assert_allclose(exported["prediction"][:, 0], ranged.predict(X), atol=1e-4)
    np.testing.assert_allclose(exported["quantiles"][:, [1, 4, 7]], expected, atol=1e-3)


def test_intervals_for_several_targets_from_a_validation_set(tmp_path):
    (X, y), (X_val, y_val) = noisy_amounts(300, 0), noisy_amounts(300, 1)
    model = TabularRegressor("fast", intervals=True)
    model.fit(X, np.c_[y, -100 * y], X_val=X_val, y_val=np.c_[y_val, -100 * y_val])
    widths = np.diff(model.predict_interval(X)).mean(axis=(0, 2))
    assert widths[1] / widths[0] == pytest.approx(100, rel=0.3)
    exported = run_onnx(model, X, tmp_path)["quantiles"][..., [1, 7]]
    np.testing.assert_allclose(exported, model.predict_interval(X), atol=0.1)


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_rates_follow_exposure_and_balance(loss):
    X, rng = customers(4000, 0)
    exposure, rate = rng.uniform(0.05, 1, len(X)), np.exp(2 * X.debt - 1.5)
    y = rng.poisson(rate * exposure) / exposure
    predicted = TabularRegressor("fast", loss=loss).fit(X, y, exposure).predict(X)
    assert np.average(predicted, weights=exposure) == pytest.approx(
        np.average(y, weights=exposure), rel=0.02
    )
    assert np.abs(np.log(predicted / rate)).mean() < 0.25  # a constant has 0.5


def test_absolute_error_finds_the_median():
    X, rng = customers(2000, 0)
    y = 5 * X.income + rng.lognormal(0, 1.5, len(X))  # the median adds 1, and the mean 3
    predicted = TabularRegressor("fast", loss="absolute_error").fit(X, y).predict(X)
    assert np.mean(predicted - 5 * X.income) == pytest.approx(1, abs=0.3)


def assert_monotone(predict, column, direction):
    X, rng = customers(40, 5)
    X.loc[20:, ["income", "debt", "noise"]] = 3 * rng.standard_cauchy((20, 3))
    X.loc[::7, "plan"], X.loc[::9, "noise"] = "unseen", np.nan
    grid = np.sort(np.r_[np.linspace(-0.2, 1.2, 60), rng.standard_cauchy(20) * 100])
    swept = X.loc[X.index.repeat(len(grid))].assign(**{column: np.tile(grid, len(X))})
    steps = direction * np.diff(predict(swept).reshape(len(X), -1))
    assert steps.min() > -1e-5
    assert steps.sum(axis=1).mean() > 0.1


@pytest.mark.parametrize("classifies", [False, True])
def test_monotone_constraints_hold_against_the_data(classifies):
    X, rng = customers(1200, 0)
    y = X.debt / (X.income + 0.3) + 0.5 * np.sin(20 * X.income) + 0.5 * np.sin(15 * X.debt)
    y += 0.1 * rng.normal(size=len(X))
    monotone = {"income": -1, "debt": 1}
    if classifies:
        model = TabularClassifier(monotone=monotone).fit(X, y > 0.7)
        models = [lambda rows: model.predict_proba(rows)[:, 1]]
    else:
        model = TabularRegressor("fast", monotone=monotone, clip=False).fit(X, y)
        small = model.distill(X)
        models = [model.predict, small.predict]
        assert small.n_networks_ == 1
        assert small.agreement_["r2"] > 0.98
        assert copies(small)[0].agreement_ == small.agreement_
        assert copies(small)[0].monotone == monotone
    for predict in models:
        for column, direction in monotone.items():
            assert_monotone(predict, column, direction)


def test_a_threshold_decides_and_travels(tmp_path):
    X, rng = customers(400, 0)
    y = np.where(rng.random(len(X)) < X.debt, "yes", "no")
    model = TabularClassifier("fast", threshold=0.2).fit(X, y)
    expected = np.where(model.predict_proba(X)[:, 1] >= 0.2, "yes", "no")
    for each in model, *copies(model), clone(model).fit(X, y):
        np.testing.assert_array_equal(each.predict(X), expected)
    np.testing.assert_array_equal(run_onnx(model, X, tmp_path)["label"], expected)
    assert (model.set_params(threshold=None).predict(X) != expected).any()


@pytest.mark.parametrize("form", ["date", "number"])
def test_a_trend_goes_on_with_its_season(form):
    days, rng = pd.date_range("2019-01-01", periods=1500), np.random.default_rng(0)
    truth = 0.02 * np.arange(1500) + 3 * np.sin(2 * np.pi * days.day_of_year.to_numpy() / 365.25)
    y = truth + rng.normal(size=1500)
    X = pd.DataFrame(
        {"day": days}
        if form == "date"
        else {"t": np.arange(1500) * 0.5, "season": days.day_of_year}
    )
    predicted = TabularRegressor("fast", clip=False).fit(X[:1200], y[:1200]).predict(X[1200:])
    assert (
        np.std(predicted - y[1200:]) + abs(np.mean(predicted - y[1200:]))
        < 1.25 * np.std((truth - y)[1200:]) + 0.1
    )


def test_a_curve_that_levels_off_is_no_trend():
    X, rng = customers(1000, 0)
    model = TabularRegressor("fast", clip=False).fit(
        X, np.minimum(X.income, 0.5) + 0.02 * rng.normal(size=1000)
    )
    assert model._model.trend is None


@pytest.mark.parametrize(
    ("model", "target", "message"),
    [
        (TabularRegressor(monotone={"plan": 1}), "debt", "'plan' is categorical"),
        (TabularRegressor(monotone={"incom": 1}), "debt", "no column named 'incom'"),
        (TabularRegressor(monotone={"income": 2}), "debt", "1 to rise or -1 to fall"),
        (TabularRegressor(monotone={"income": 1}, activation="silu"), "debt", "not monotone"),
        (TabularRegressor("plain", monotone={"income": 1}), "debt", "monotone cannot go"),
        (TabularRegressor("plain", intervals=True), "debt", "intervals cannot go"),
        (TabularRegressor(loss="poisson"), "signed", "no negative target"),
        (TabularClassifier(monotone={"income": 1}), "plan", "two classes"),
        (TabularClassifier(threshold=0.3), "plan", "two classes"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(model, target, message):
    X = customers(60, 0)[0]
    with pytest.raises(InputError, match=message):
        model.fit(X, X.assign(signed=X.debt - 0.5)[target])


def test_levels_are_checked(ranged):
    X = customers(30, 0)[0]
    with pytest.raises(InputError, match="between 0 and 1"):
        ranged.predict_interval(X, 90)
    with pytest.raises(InputError, match="intervals=True"):
        TabularRegressor("fast").fit(X, X.debt).predict_quantiles(X, [0.5])


@pytest.mark.parametrize("words", [(False, True), ("No", "Yes")])
@pytest.mark.parametrize("gaps", [0, 30])
def test_monotone_constraints_take_a_yes_or_a_no(words, gaps):
    X, rng = customers(400, 0)
    is_insured = rng.random(400) < 0.7
    X["insured"] = pd.Series(np.array(words, object)[is_insured * 1]).mask(np.arange(400) < gaps)
    y = X.income + is_insured * (X.debt - 0.3)
    for direction in 1, -1:
        model = TabularRegressor("fast", monotone={"insured": direction}).fit(X, y)
        no, yes = (model.predict(X.assign(insured=word)) for word in words)
        assert (direction * (yes - no) >= -1e-6).all()
        assert direction < 0 or np.mean(yes - no) > 0.1


@pytest.mark.parametrize("rate", [10, 1e3])
@pytest.mark.parametrize("kind", [TabularRegressor, TabularClassifier])
def test_a_fit_that_diverges_is_an_error_that_names_the_rate(kind, rate):
    X, y = noisy_amounts(300, 0)
    model = kind("fast", learning_rate=rate)
    with pytest.raises(InputError, match=f"diverged.*learning_rate={rate:g}"):
        model.fit(X, y > 5)
    assert not hasattr(model, "columns_")


def test_a_far_outlier_is_not_taken_for_divergence():
    X, y = noisy_amounts(300, 0)
    y[7] = 1e12
    model = TabularRegressor("fast", loss="absolute_error").fit(X, y)
    assert np.median(np.abs(model.predict(X) - y)) < 1


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_amounts_with_a_heavy_tail_add_up(loss):
    X, rng = customers(2000, 0)
    y, years = rng.poisson(0.3 * X.debt) * rng.lognormal(6, 2.2, 2000), rng.uniform(0.1, 1, 2000)
    model = TabularRegressor("fast", loss=loss).fit(X, y, years)
    assert years @ model.predict(X) == pytest.approx(years @ y, rel=1e-3)


def test_a_level_beyond_the_held_out_rows_is_refused(tmp_path):
    X, y = noisy_amounts(300, 0)
    model = TabularRegressor("fast", intervals=True).fit(X[25:], y[25:], None, X[:25], y[:25])
    assert np.isfinite(model.predict_interval(X, 0.92)).all()
    for ask in lambda: model.predict_interval(X, 0.93), lambda: model.predict_quantiles(X, 0.99):
        with pytest.raises(InputError, match=r"25 held-out rows.*at most 0\.923"):
            ask()
    assert run_onnx(model, X, tmp_path)["quantiles"].shape == (300, 7)
    levels = [row["level"] for row in briskmlp.evaluate(model, X, y).to_dict()["coverage"]]
    assert levels == [0.5, 0.8, 0.9]


def test_a_student_grows_with_its_classes():
    X = np.random.default_rng(0).normal(size=(300, 2))
    for classes, hidden in (12, (96, 96, 64)), (30, (192, 192, 128)):
        model = TabularClassifier("fast", epochs=1).fit(X, np.arange(300) % classes)
        (network,) = model.set_params(time_limit=0.3).distill(X)._model.ensemble.networks
        assert network.architecture.widths[1:-1] == hidden
