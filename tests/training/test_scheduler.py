"""The one scheduler: its folds, its search on a sample, and its checkpoints in memory."""

import numpy as np
import polars as pl
import pytest
from sklearn.exceptions import ConvergenceWarning

from briskmlp import InputError, TabularClassifier, TabularRegressor
from briskmlp._table.containers import raw_table
from briskmlp._table.dataset import Dataset
from briskmlp._table.inference import infer_schema
from briskmlp._training.checkpoint import Checkpoint
from briskmlp._training.disk import DiskWorkers, on_disk
from briskmlp._training.recipe import Recipe
from briskmlp._training.source import RowSource
from briskmlp._training.splits import NO_FOLD, Copies, Folds
from briskmlp._training.trainer import LearnerGroup

SMALL = {"hidden_layer_sizes": 16, "epochs": 12}


def typed(frame, y, **beside):
    schema = infer_schema(raw := raw_table(frame))
    return schema, Dataset(schema.read(raw), y, row_numbers=np.arange(len(y)), **beside)


def by_shop_and_item(rows, seed):
    rng, effects = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(15, 15))
    shop, item = rng.integers(15, size=(2, rows))
    frame = pl.DataFrame({"shop": [f"s{n}" for n in shop], "item": [f"i{n}" for n in item]})
    return frame, (effects[shop, item] + 0.3 * rng.normal(size=rows))[:, None]


def test_grouped_folds_are_stratified():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(200), rng.integers(1, 30, 200)).astype(np.uint64)
    y = np.where(groups % 20 == 0, 2, rng.integers(2, size=len(groups)))
    _, data = typed(rng.normal(size=(len(y), 2)), y, groups=groups)
    for seed in range(5):
        folds = Folds.deal(data, Copies.among(data, True), 5, seed).of_rows
        assert [len(set(groups[(folds == fold) & (y == 2)])) for fold in range(5)] == [2] * 5
        assert len(set(zip(groups, folds, strict=True))) == 200
        assert np.bincount(folds).min() > 0.16 * len(y)


def test_rows_outside_the_sample_follow_their_group_or_are_in_no_fold():
    groups = np.arange(300, dtype=np.uint64) % 60
    _, data = typed(np.random.default_rng(0).normal(size=(300, 2)), np.zeros(300), groups=groups)
    sample = data.take(np.arange(50))
    folds = Folds.deal(sample, Copies.among(sample, False), 5, 0)
    assert folds.of(data).tolist() == [*folds.of_rows, *[NO_FOLD] * 10] * 5


@pytest.mark.parametrize("count", [1, 2])
def test_too_few_groups_are_refused(count):
    X, y = by_shop_and_item(60, 0)
    with pytest.raises(InputError, match=f"too few groups.*: {count},"):
        TabularRegressor("fast").fit(X, y, groups=np.arange(60) % count)
    assert TabularRegressor(**SMALL).fit(X, y, groups=np.arange(60) % 3).n_networks_ == 5


def test_rows_on_the_disk_get_derived_columns_and_intervals_from_their_sample():
    schema, data = typed(*by_shop_and_item(6000, 1))
    with on_disk(map(data.take, np.arange(6000).reshape(4, -1)), 1) as parts:
        model = TabularRegressor(intervals=True, hidden_layer_sizes=8, epochs=5)
        model.fit(RowSource(schema, parts, 0.5), None)
    X, y = by_shop_and_item(4000, 2)
    assert "mean target by shop & item" in model.columns_[0].derived
    assert np.sqrt(np.mean((model.predict(X) - y[:, 0]) ** 2)) < 0.5
    low, high = model.predict_interval(X, 0.9).T
    assert ((low <= y[:, 0]) & (y[:, 0] <= high)).mean() == pytest.approx(0.9, abs=0.05)


def test_ctrl_c_on_all_rows_keeps_what_the_search_on_the_sample_found(monkeypatch):
    schema, data = typed(*by_shop_and_item(2000, 1))
    model, advance = TabularRegressor(hidden_layer_sizes=8, epochs=12), DiskWorkers.advance

    def interrupted(workers, learners, rounds):
        if learners[0].engine.steps:
            raise KeyboardInterrupt
        advance(workers, learners, rounds)

    monkeypatch.setattr(DiskWorkers, "advance", interrupted)
    with on_disk([data], 1) as parts, pytest.raises(KeyboardInterrupt):
        model.fit(RowSource(schema, parts, 0.9), None)
    assert len(model.loss_curve_) == Recipe.checks
    assert model.score(*by_shop_and_item(1000, 2)) > 0.7


def test_a_search_in_memory_resumes_with_the_same_model(tmp_path, monkeypatch):
    X, y = by_shop_and_item(500, 1)
    schema, data = typed(X, y)
    model, trained, train = (
        TabularRegressor(n_jobs=1, intervals=True, **SMALL),
        [],
        LearnerGroup.train,
    )

    def fitted(rows=data):
        return model.fit(RowSource.in_memory(schema, rows, Checkpoint(tmp_path, {})), None)

    def counted(run, report):
        def hear(done):
            trained.append(done)
            if len(trained) == 300:
                raise KeyboardInterrupt

        train(run, hear)

    wanted = TabularRegressor(intervals=True, **SMALL).fit(X, y).predict_interval(X)
    monkeypatch.setattr(LearnerGroup, "train", counted)
    monkeypatch.setattr("briskmlp._training.checkpoint._SECONDS_BETWEEN_SAVES", 0)
    with pytest.raises(KeyboardInterrupt):
        fitted()
    np.testing.assert_array_equal(fitted().predict_interval(X), wanted)
    assert 0 < trained[299] < trained[300] <= 1
    with pytest.raises(InputError, match="other data"):
        fitted(data.take(np.arange(499)))


@pytest.mark.parametrize("solver", ["adam", "sgd", "lbfgs"])
def test_a_plain_network_learns_with_each_solver(solver):
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = X[:, 0] * X[:, 1] > 0
    model = TabularClassifier("plain", hidden_layer_sizes=12, solver=solver).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) > 0.93
    assert len(model.loss_curve_) < 1000


def test_the_squared_error_changes_only_the_loss_of_classes():
    X, y = by_shop_and_item(300, 1)
    usual, other = (
        TabularClassifier("fast", loss=loss).fit(X, y[:, 0] > 0)
        for loss in ("log_loss", "squared_error")
    )
    assert other.n_networks_ == usual.n_networks_
    assert other.loss_curve_[0] < usual.loss_curve_[0] / 2
    assert other.score(X, y[:, 0] > 0) > 0.6


def test_networks_too_large_for_the_machine_are_refused():
    with pytest.raises(InputError, match="narrower layers"):
        TabularRegressor("fast", hidden_layer_sizes=(100_000,) * 9).fit(*by_shop_and_item(50, 0))


def test_a_plain_network_trains_on_while_its_loss_falls():
    X = np.random.default_rng(0).normal(size=(100, 6))
    model = TabularRegressor("plain", learning_rate=1e-4)
    with pytest.warns(ConvergenceWarning, match="still falling"):
        model.fit(X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2])
    assert len(model.loss_curve_) == 1000
    assert (np.diff(model.loss_curve_) < 0).mean() > 0.95
