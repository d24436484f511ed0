"""Each option of the tabular estimators works streamed and on Dask, or is refused by name."""

import numpy as np
import pandas as pd
import pytest

import briskmlp
from briskmlp import InputError

RNG, ROWS = np.random.default_rng(0), 500
TABLE = pd.DataFrame(
    {
        "dose": RNG.uniform(-2, 2, ROWS),
        "note": [" ".join(RNG.choice(list("pqrstu"), 3)) + end for end in [" good", " bad"] * 250],
    }
)
MEAN = np.exp(TABLE.dose / 2 + np.sin(4 * TABLE.dose) / 2 + TABLE.note.str.endswith("good"))
TABLE["y"] = RNG.poisson(5 * MEAN)


@pytest.fixture
def on_dask(client):
    import dask.dataframe as dd

    from briskmlp import distributed

    def fit(y, **parameters):
        kind = "DaskTabularClassifier" if y.dtype == bool else "DaskTabularRegressor"
        rows = dd.from_pandas(TABLE.assign(y=y), 3)
        model = getattr(distributed, kind)(**{"preset": "fast", "n_networks": 1} | parameters)
        return model.fit(rows.drop(columns="y"), rows.y), rows

    return fit


def check_counts(model):
    grid = pd.DataFrame({"dose": np.linspace(-4, 4, 200), "note": "p q r good"})
    good, bad = model.predict(grid), model.predict(grid.assign(note="p q r bad"))
    assert np.diff(good).min() >= -1e-5
    assert bad.min() > 0
    assert 2 < np.median(good / bad) < 3.5
    assert model.predict(TABLE).mean() == pytest.approx(TABLE.y.mean(), rel=0.1)


def test_text_a_loss_and_a_constraint_when_streamed(command):
    TABLE.to_csv("t.csv", index=False)
    flags = "--text note --loss poisson --monotone dose=1"
    command(f"train t.csv --target y --stream --preset fast -o m.mlp {flags}")
    check_counts(briskmlp.load("m.mlp"))


def test_text_a_loss_and_a_constraint_on_dask(on_dask):
    model, rows = on_dask(TABLE.y, text="note", loss="poisson", monotone={"dose": 1})
    check_counts(model)
    assert model.explain(TABLE[:2]).values.shape == (2, 2)
    with pytest.raises(InputError, match="explain"):
        model.explain(rows)


@pytest.mark.filterwarnings("ignore::briskmlp.DataWarning")
def test_a_trend_and_a_threshold_on_dask(on_dask):
    model, _ = on_dask(3 * TABLE.dose + RNG.normal(0, 0.1, ROWS), clip=False, ignore="note")
    assert model.predict(TABLE[:1].assign(dose=10)) == pytest.approx(30, abs=2)
    model, rows = on_dask(TABLE.y > 8, threshold=0.9, ignore="note")
    chosen, chances = model.predict(rows).compute(), model.predict_proba(TABLE)[:, 1]
    assert chosen.tolist() == (chances >= 0.9).tolist() != (chances >= 0.5).tolist()


def test_intervals_and_a_plain_network_on_dask(on_dask):
    y = 3 * TABLE.dose + RNG.normal(0, 0.3, ROWS)
    low, high = on_dask(y, intervals=True, ignore="note")[0].predict_interval(TABLE).T
    assert 0.8 < ((low <= y) & (y <= high)).mean() < 0.98
    assert on_dask(y, preset="plain", epochs=9, ignore="note")[0].score(TABLE, y) > 0.8
    with pytest.raises(InputError, match='solver="lbfgs" needs all rows in memory'):
        on_dask(y, preset="plain", solver="lbfgs", ignore="note")


@pytest.mark.parametrize("as_names", [True, False])
def test_times_and_groups_on_dask(client, as_names):
    import dask.dataframe as dd

    from briskmlp.distributed import DaskTabularRegressor

    table = TABLE[["dose"]].assign(
        shop=np.arange(ROWS) % 20, day=pd.date_range("2020", periods=ROWS)
    )
    rows = dd.from_pandas(table.assign(y=np.arange(ROWS) + 9 * table.dose), 3)
    X = rows[["dose", "day", "shop"] if as_names else ["dose", "day"]]
    roles = (
        {"time": "day", "groups": "shop"} if as_names else {"time": rows.day, "groups": table.shop}
    )
    model = DaskTabularRegressor("fast", n_networks=1).fit(X, rows.y, **roles)
    later = {"dose": [0], "day": [pd.Timestamp("2020") + pd.Timedelta(days=800)]}
    assert model.predict(later) == pytest.approx(800, rel=0.02)
    assert (model._model.training.time, model._model.training.groups) == ("day", 20)
    for method in model.update, model.calibrate:
        with pytest.raises(InputError, match="update, calibrate"):
            method(X, rows.y)


def test_several_targets_on_dask(client):
    import dask.dataframe as dd

    from briskmlp.distributed import DaskTabularClassifier, DaskTabularRegressor

    X = dd.from_pandas(TABLE[["dose"]], 3)
    numbers = pd.DataFrame({"up": TABLE.dose, "down": -TABLE.dose.mask(TABLE.index < 200)})
    labels = pd.DataFrame({"high": TABLE.dose > 1, "low": np.where(TABLE.dose < 0, "y", "n")})
    for kind, Y in (DaskTabularRegressor, numbers), (DaskTabularClassifier, labels):
        model = kind("fast", n_networks=1).fit(X, dd.from_pandas(Y, 2))
        assert model.target_names_ == list(Y)
        assert model.predict(X).compute().shape == (ROWS, 2)
        assert model.score(X, Y) > 0.95
