"""Training on a real cluster: two worker processes on loopback."""

import itertools
import json
import os
import pickle
import signal
import socket
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")

import dask  # noqa: E402
import dask.array as da  # noqa: E402
import dask.dataframe as dd  # noqa: E402

import briskmlp  # noqa: E402
from briskmlp import InputError, MLPClassifier, TabularClassifier, drift  # noqa: E402
from briskmlp._cli.main import main  # noqa: E402
from briskmlp._files.options import ReadOptions  # noqa: E402
from briskmlp.distributed import (  # noqa: E402
    DaskTabularClassifier,
    DaskTabularRegressor,
    _cluster,
    _files,
    _workers,
)

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "threads_per_worker": 1,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
}
IN_THREADS = LOOPBACK | {"protocol": "tcp://"}


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=2, processes=True, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as connection,
    ):
        yield connection


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    frame["kind"] = rng.choice(["p", "q", "r"], rows)
    z = 2 * frame.a * frame.b + (frame.kind == "p") + 0.3 * rng.normal(size=rows)
    return frame.assign(y=np.where(z > 0, "yes", "no"))


def partitioned(frame, *cuts):
    parts = [frame.iloc[start:end] for start, end in itertools.pairwise([0, *cuts, len(frame)])]
    whole = dd.from_delayed([dask.delayed(part) for part in parts], meta=frame.head(0))
    return whole.drop(columns="y"), whole["y"]


def fit_awkward(client, frame, fewest_steps=100):
    """On partitions that are empty, tiny, uneven and of one class; by default with averaging."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_workers, "FEWEST_STEPS", fewest_steps)
        model = DaskTabularClassifier("fast", client=client)
        return model.fit(*partitioned(frame, 0, 3, 3, 1500, 4900))


@pytest.fixture(scope="module")
def by_class():
    return table(5000).sort_values("y", ignore_index=True)


@pytest.fixture(scope="module")
def fitted(client, by_class):
    return fit_awkward(client, by_class)


def test_awkward_partitions_train_as_well_as_one_machine(client, fitted, by_class):
    test = table(40_000, 1)
    alone = TabularClassifier("fast").fit(by_class.drop(columns="y"), by_class.y)
    assert fitted._model.ensemble.encoder == alone._model.ensemble.encoder
    for model in fitted, fit_awkward(client, by_class, _workers.FEWEST_STEPS):
        assert model.score(test, test.y) > alone.score(test, test.y) - 0.005


def test_drift_is_measured_against_all_partitions(fitted):
    later = table(500, 1)
    assert not drift(fitted, later).drifted
    assert drift(fitted, later.assign(a=later.a + 0.5 * later.a.std())).drifted == ["a"]


def test_prediction_is_lazy_and_keeps_the_order(fitted, by_class):
    X, y = partitioned(by_class, 0, 10, 3000)
    chances = fitted.predict_proba(X)
    assert chances.numblocks == (4, 1)
    np.testing.assert_allclose(chances.compute(), fitted.predict_proba(by_class), atol=1e-6)
    assert fitted.score(X, y) == fitted.score(by_class, by_class.y)
    unreadable = fitted.predict(X.assign(a=np.inf))
    with pytest.raises(InputError, match="infinite"):
        unreadable.compute()
    with pytest.raises(InputError, match="'kind'"):
        fitted.predict(X.drop(columns="kind"))


def test_the_model_is_ordinary_and_needs_no_dask(fitted, client, by_class, tmp_path):
    assert clone(fitted).client is client
    assert pickle.loads(pickle.dumps(fitted)).client is None
    briskmlp.save(fitted, tmp_path / "model.mlp")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(fitted.to_local()))
    code = """if True:
        import pickle, sys
        sys.modules["dask"] = sys.modules["distributed"] = None
        import briskmlp
        for model in briskmlp.load("model.mlp"), pickle.load(open("model.pickle", "rb")):
            print(model.predict_proba([{"a": 1, "b": 0.1, "c": 0, "kind": "q"}])[0, 1])
        import briskmlp.distributed
    """
    ran = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    wanted = fitted.predict_proba([{"a": 1, "b": 0.1, "c": 0, "kind": "q"}])[0, 1]
    assert ran.stdout.split() == [str(wanted)] * 2, ran.stderr
    assert "needs the 'dask' extra" in ran.stderr


def test_arrays_are_matched_by_position_however_they_are_chunked(client):
    x = np.random.default_rng(0).normal(size=(1500, 4))
    y = np.column_stack([x[:, 0] * x[:, 1], 1000 + x[:, 2]])
    weights = (np.arange(1500) >= 500).astype(float)
    X, spoiled = da.from_array(x, chunks=(400, 3)), np.where(weights[:, None], y, 1e9)
    model = DaskTabularRegressor("fast", client=client)
    model.fit(X, da.from_array(spoiled, chunks=(650, 1)), weights, groups=np.arange(1500) // 3)
    assert model.predict(X).shape == (1500, 2)
    assert model.score(X, y) > 0.95


def test_all_partitions_read_their_times_in_one_way(client):
    days = pd.Series(pd.date_range("2021-03-01", periods=60).strftime("%d/%m/%Y"))
    rows = dd.from_pandas(pd.DataFrame({"x": np.arange(60.0) % 7, "day": days}), npartitions=6)
    for X, time in (rows[["x"]], rows.day), (rows, np.int64(1)):
        model = DaskTabularRegressor("fast", client=client, epochs=1).fit(X, rows.x, time=time)
        assert model._model.training.span == ("2021-03-01", "2021-04-29")


def test_a_late_class_and_weights_by_class(client):
    frame = table(600).sort_values("y", ignore_index=True)
    frame.loc[599, ["kind", "y"]] = "new", "rare"
    frame.loc[:300, "c"] = np.nan
    model = DaskTabularClassifier("fast", client=client, class_weight={"no": 0})
    model.fit(*partitioned(frame, 100, 599), X_val=frame[300:], y_val=frame.y[300:])
    assert model.classes_.tolist() == ["no", "rare", "yes"]
    assert "no" not in model.predict(frame)
    assert [column.kind for column in model.columns_] == ["numeric"] * 3 + ["categorical"]


def test_bad_input_is_named_and_leaves_no_model(client):
    frame, model = table(60), DaskTabularClassifier("fast", client=client)
    X, y = partitioned(frame, 20)
    faults = {
        "must be a Dask frame": (frame, y),
        "60 and 59": (X, frame.y[1:]),
        "partition 1: y .* 1 missing value": (X, frame.y.where(frame.index != 30)),
        "Column 'a' has .* infinite": (X.assign(a=X.a / 0), y),
        "no rows": partitioned(frame[:0]),
    }
    for message, arguments in faults.items():
        with pytest.raises(InputError, match=message):
            model.fit(*arguments)
    assert not hasattr(model, "columns_")
    with pytest.raises(InputError, match="no Dask client"):
        DaskTabularClassifier().fit(X, y)


def test_grid_search_runs_on_joblibs_dask_backend(client):
    frame = table(200)
    searches = [
        (TabularClassifier("fast"), {"random_state": [0, 1]}, frame.drop(columns="y")),
        (MLPClassifier(max_iter=20, tol=1, random_state=0), {"alpha": [0, 9]}, frame[["a", "b"]]),
    ]
    for estimator, grid, X in searches:
        search = GridSearchCV(estimator, grid, cv=2, scoring="neg_log_loss", refit=False)
        here = search.fit(X, frame.y).cv_results_["mean_test_score"]
        with (
            distributed.get_task_stream(client) as tasks,
            joblib.parallel_config("dask", client=client, n_jobs=2),
        ):
            there = search.fit(X, frame.y).cv_results_["mean_test_score"]
        assert tasks.data
        np.testing.assert_allclose(there, here, rtol=1e-6)


def test_the_command_line_trains_from_files_and_resumes(client, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parts").mkdir()
    for label, part in table(2000).groupby("y"):
        part.to_csv(f"parts/{label}.csv", index=False)
    command = "train parts --target y --preset fast --json --checkpoint run -o model.mlp"
    arguments = [*command.split(), "--scheduler", client.scheduler.address]
    stretches, advance = [], _workers.ClusterWorkers.advance

    def interrupted_once(workers, learners, stretch):
        stretches.append(stretch)
        if len(stretches) == 10:
            raise KeyboardInterrupt
        advance(workers, learners, stretch)

    monkeypatch.setattr(_workers.ClusterWorkers, "advance", interrupted_once)
    assert main(arguments) == 130
    assert "Saved the best model so far" in capsys.readouterr().err
    assert main(arguments) == 0
    assert stretches[8] != stretches[9] == stretches[10]
    result = json.loads(capsys.readouterr().out)
    assert result["rows"]["train"] + result["rows"]["test"] == 2000
    assert result["metrics"]["accuracy"] > 0.85 > result["baselines"]["linear"]["accuracy"]
    assert main([*arguments[:1], "absent.csv", *arguments[2:]]) == 1
    assert "workers read the data" in capsys.readouterr().err


def test_workers_share_one_large_file(client, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("row,padding\n" + "".join(f"{i},{'x' * 900}\n" for i in range(30_000)))
    parts = _files.pieces_on(client, str(path), ReadOptions(), ())
    pieces = client.gather(parts.futures)
    assert len(pieces) > 2
    assert [row for piece in pieces for row in piece.cells["row"]] == list(range(30_000))


def test_a_closed_port_is_a_clear_error(capsys, monkeypatch):
    monkeypatch.setattr(_cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as reserved:  # bound, so that nobody else can listen there
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        assert main(["train", "data.csv", "--target", "y", "--scheduler", address]) == 1
    assert f"Cannot reach a Dask scheduler at {address}" in capsys.readouterr().err
    assert main(["train", "data.csv", "--target", "y", "--scheduler", ""]) == 1
    assert "address is empty" in capsys.readouterr().err


def test_a_cluster_with_no_workers_is_not_waited_on_for_ever(monkeypatch):
    monkeypatch.setattr(_cluster, "WORKER_SECONDS", 0.2)
    with (
        distributed.LocalCluster(n_workers=0, **LOOPBACK) as cluster,
        distributed.Client(cluster),
        pytest.raises(InputError, match="no workers"),
    ):
        DaskTabularClassifier().fit(*partitioned(table(50)))


def test_an_adaptive_cluster_grows_from_no_workers():
    with (
        distributed.LocalCluster(n_workers=0, processes=False, **IN_THREADS) as cluster,
        distributed.Client(cluster),
    ):
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=20)
        X, y = partitioned(table(200), 100)
        assert DaskTabularClassifier("fast", n_networks=1).fit(X, y).score(X, y) > 0.7


def test_a_worker_that_dies_just_before_a_gather_is_noticed():
    with (
        distributed.LocalCluster(n_workers=2, processes=False, **IN_THREADS) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        worker, gather = cluster.workers[0], client.gather
        future = client.submit(int, workers=[worker.address])
        future.result()

        def gather_too_late(*arguments, **options):
            client.sync(worker.close)
            return gather(*arguments, **options)

        client.gather = gather_too_late
        with pytest.raises(_cluster.WorkerLeftError):
            _cluster.results(client, [future], [worker.address])


def test_a_killed_worker_changes_nothing(client, fitted, by_class, monkeypatch):
    """Last, as the cluster needs a while to recover."""
    one_round, victims = _workers.ClusterWorkers._round, list(client.run(os.getpid).values())[:1]

    def killing(workers, learner, start, which):
        if which.start > 0.5 and learner.seed[1] == 1 and victims:
            os.kill(victims.pop(), signal.SIGKILL)
        return one_round(workers, learner, start, which)

    monkeypatch.setattr(_workers.ClusterWorkers, "_round", killing)
    survivor = fit_awkward(client, by_class)
    assert not victims
    np.testing.assert_array_equal(survivor.predict_proba(by_class), fitted.predict_proba(by_class))
