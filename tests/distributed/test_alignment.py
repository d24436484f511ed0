"""Each row keeps its own target and weight, whatever the partitions and the graph before it."""

import warnings

import numpy as np
import pandas as pd
import pytest

distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")

import dask.dataframe as dd  # noqa: E402

from briskmlp import InputError  # noqa: E402
from briskmlp._cli.main import main  # noqa: E402
from briskmlp.distributed import DaskTabularRegressor, _cluster, _collections  # noqa: E402

DAYS = pd.DataFrame({"day": range(9), "rain": range(9)})
STEPS = {
    "sort": lambda rows: rows.sort_values("day"),
    "merge": lambda rows: rows.merge(dd.from_pandas(DAYS, 3), on="day", broadcast=False),
    "set_index": lambda rows: rows.set_index("day"),
    "sample": lambda rows: rows[rows.day > 2].sample(frac=0.5, random_state=0),
    "persist": lambda rows: persisted(rows.shuffle("day").repartition(npartitions=2)),
}


def persisted(collection):
    """Under Python 3.11, Dask can deadlock if two threads of one process plan at once."""
    distributed.wait(collection := collection.persist())
    return collection


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with distributed.Client(n_workers=2, threads_per_worker=1, processes=False, **options) as c:
        yield c


@pytest.fixture
def rows(client, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.permutation(300)
    table = pd.DataFrame({"x": x, "day": rng.integers(0, 9, 300), "y": 2 * x, "w": 3 * x})
    dd.from_pandas(table, 4).to_parquet(tmp_path, write_index=False)
    return dd.read_parquet(tmp_path)


@pytest.mark.parametrize("step", STEPS)
def test_rows_keep_their_targets_and_weights(client, rows, step):
    rows = STEPS[step](rows)
    X, others = rows[["x"]], {"y": rows.y, "w": rows.w.repartition(npartitions=1)}
    parts = client.gather(_collections.aligned_parts(client, X, others).futures)
    for found in (parts, [_collections.in_memory(client, {"X": X} | others)]):
        x, y, w = (np.concatenate([np.ravel(part[i]) for part in found]) for i in range(3))
        assert len(x) > 50
        assert (y == 2 * x).all()
        assert (w == 3 * x).all()


@pytest.mark.parametrize("step", ["sort", "merge"])
def test_an_order_that_cannot_be_shown_is_refused(client, rows, step):
    rows = STEPS[step](rows)
    for y in (rows.y.to_dask_array(), np.zeros(300)):
        with pytest.raises(InputError, match="X and y"):
            _collections.aligned_parts(client, rows[["x"]], {"y": y})


def test_columns_persisted_apart_after_a_sort_are_refused(client, rows):
    rows = rows.sort_values("day").reset_index(drop=True)  # so that the index shows nothing
    with pytest.raises(InputError, match="same shuffle"):
        _collections.aligned_parts(client, persisted(rows[["x"]]), {"y": persisted(rows.y)})


def test_scores_pair_rows_and_lazy_predictions_warn_of_their_order(client, rows):
    rows = STEPS["merge"](STEPS["sort"](rows))
    X, y = rows[["x"]], rows.y
    model = DaskTabularRegressor("fast", n_networks=1).fit(X, y, X_val=X, y_val=y)
    assert model.score(X, y, rows.w) > 0.99
    with pytest.raises(InputError, match="persist"):
        model.predict(X)
    rows = persisted(rows)
    with warnings.catch_warnings(action="error"):
        predicted = model.predict(rows[["x"]]).compute()
    assert predicted == pytest.approx(rows.y.compute().to_numpy(), abs=30)


def test_one_index_in_two_orders_is_refused(client):
    with pytest.raises(InputError, match="same index"):
        _collections.aligned_parts(client, dd.from_pandas(DAYS, 2), {"y": DAYS.rain[::-1]})


def test_workers_must_have_the_clients_version(client, rows, monkeypatch, capsys):
    monkeypatch.setattr(_cluster, "__version__", "0.0.0")
    with pytest.raises(InputError, match="same version"):
        DaskTabularRegressor().fit(rows[["x"]], rows.y)
    assert main(["train", "a.csv", "--target", "y", "--scheduler", client.scheduler.address]) == 1
    assert "same version" in capsys.readouterr().err
