"""The estimates against their definition, on models with random weights and every kind of part."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from briskmlp._derived.pairs import Pairs
from briskmlp._derived.statistics import Codebook, Statistics, keys_of
from briskmlp._model.encoder import Encoder
from briskmlp._model.ensemble import Ensemble, embedding_for
from briskmlp._model.forward import numpy_forward
from briskmlp._model.losses import REGRESSION_LOSSES
from briskmlp._model.model import Model
from briskmlp._model.target import ClassTarget, RegressionTarget
from briskmlp._model.trend import Trend
from briskmlp._network.architecture import Architecture, Network
from briskmlp._shapley import values as estimation
from briskmlp._shapley.paths import deal
from briskmlp._shapley.values import explained_outputs, shapley_values
from briskmlp._table.features import Number
from tests.shapley.enumeration import exact_values, relative_error
from tests.tables import schema_of, table_of

TARGETS = {
    "two classes": ClassTarget(np.arange(2)),
    "four classes": ClassTarget(np.arange(4)),
    "two clipped targets": RegressionTarget((5.0, 0.0), (1e3, 2e3), (-900.0, -1e9), (900.0, 1e9)),
    "log link": RegressionTarget((0.0,), (3.0,), (0.0,), (np.inf,), REGRESSION_LOSSES["poisson"]()),
}


def random_network(encoder, target, hidden, activation, waves, rng):
    embedding = embedding_for(encoder, waves, ramps=True)
    widths = (embedding.width, *hidden, target.n_outputs)
    shape = Architecture(widths, activation, target.loss.output, True, embedding)
    parameters = {
        name: rng.uniform(0.5, 1, size)
        if name.startswith(("gains", "scales"))
        else rng.normal(size=size) / np.sqrt(size[0])
        for name, size in shape.shapes().items()
    }
    return Network(shape, {name: array.astype(np.float32) for name, array in parameters.items()})


def random_case(target, more_columns=0):
    """A model, 4 rows and a background of 12."""
    rng, rows = np.random.default_rng(0), 200
    X = pl.DataFrame(
        {
            "a": rng.normal(size=rows),
            "b": np.where(rng.random(rows) < 0.3, np.nan, rng.uniform(1, 2, rows)),
            "shop": rng.choice(list("klmnopqrstu"), rows),
            "plan": rng.choice(list("xyz"), rows),
            "day": rng.integers(0, 10**8, rows).astype("M8[s]").astype("M8[ms]"),
        }
        | {f"x{index}": rng.normal(size=rows) for index in range(more_columns)}
    )
    schema, table = schema_of(X), table_of(X)
    encoder = Encoder.fit(schema, table)
    books = (Codebook("plan", tuple("xyz")), Codebook("shop", tuple("klmnopqrstu")))
    codes = np.array([book.codes(table) for book in books])
    keys = np.unique(keys_of(codes[[0, 1]], codes[[1, 1]]))
    means = rng.normal(size=(len(keys) + 1, 1)).astype(np.float32)
    derived = (
        Pairs(("a / b", "b - a"), (("a", "b"), ("b", "a")), (True, False)),
        Statistics(("plan, shop", "shop's mean"), books, ((0, 1), (1, 1)), keys, means),
    )
    made = [Number(n, "value", 0, 0.5, (-2.0, 0.0, 2.0), -9, 9) for d in derived for n in d.names]
    encoder = replace(encoder, numbers=(*encoder.numbers, *made), derived=derived)
    shapes = [((16, 16), "relu", 0), ((12,), "silu", 4), ((), "relu", 0)]
    networks = tuple(random_network(encoder, target, *shape, rng) for shape in shapes)
    trend = None
    if isinstance(target, RegressionTarget):
        slopes = ((0.2,) * target.n_outputs, (-0.3,) * target.n_outputs)
        trend = Trend(("day", "a"), (5e7, 0.0), (3e7, 1.0), slopes)
    model = Model(schema, Ensemble(encoder, networks, (0.5, 0.3, 0.2)), target, trend)
    return model, table.take(slice(4)), table.take(slice(4, 16))


def walk_in_groups(monkeypatch, groups):
    def walks(sources, background, ranking, *_):
        batches = deal(sources.model.ensemble.shares, ranking, 25, len(sources.names), groups)
        return [estimation.GroupWalk(sources, batch, background) for batch in batches]

    monkeypatch.setattr(estimation, "_walks", walks)


@pytest.mark.parametrize("target", TARGETS)
def test_values_are_near_the_exact_ones_and_add_up(target, monkeypatch):
    model, table, background = case = random_case(TARGETS[target])
    if target == "two clipped targets":  # networks are clipped one by one, so these must agree
        alone = replace(model.ensemble, networks=model.ensemble.networks[:1], shares=(1.0,))
        model, *_ = case = replace(model, ensemble=alone), table, background
        assert (abs(model.predict(background, numpy_forward)) == 900).any()
    exact = exact_values(*case, numpy_forward)
    values, base = shapley_values(*case, numpy_forward)
    assert relative_error(values, exact) < 0.03
    predictions = explained_outputs(model, table, numpy_forward)
    assert base + values.sum(axis=1) == pytest.approx(predictions, rel=1e-9)
    # With one column in each group, DeepLIFT must give each its whole step.
    walk_in_groups(monkeypatch, 5)
    assert relative_error(shapley_values(*case, numpy_forward)[0], values) < 1e-4


@pytest.mark.parametrize("target", ["four classes", "log link"])
def test_a_wide_table_is_walked_in_groups(target, monkeypatch):
    model, table, background = case = random_case(TARGETS[target], more_columns=40)
    with monkeypatch.context() as patch:
        patch.setattr(estimation, "ColumnWalk", None)
        grouped, _ = shapley_values(*case, numpy_forward)
        alone, _ = shapley_values(model, table.take(slice(3, 4)), background, numpy_forward)
    assert alone[0] == pytest.approx(grouped[3], abs=1e-6)
    monkeypatch.setattr(estimation, "_GROUP_HANDICAP", np.inf)
    assert relative_error(grouped, shapley_values(*case, numpy_forward)[0]) < 0.06


@pytest.mark.parametrize(("rounds", "groups"), [(1, 20), (7, 20), (1, 8), (7, 8)])
def test_dealing_keeps_the_weights_of_rows_and_networks(rounds, groups):
    shares = (0.55, 0.0, 0.001, 0.249, 0.2)
    batches = deal(shares, np.arange(13), rounds, 20, groups)
    by_row = sum(np.bincount(batch.starts, batch.weights, 13) for batch in batches)
    by_network = np.bincount([b.network for b in batches], [b.weights.sum() for b in batches])
    assert by_row == pytest.approx(np.full(13, 1 / 13), abs=1e-6)
    assert by_network == pytest.approx(shares)
