"""Dirty tables, and tabular estimators with random weights, which need no training."""

import datetime as dt
import warnings

import numpy as np
import polars as pl

from briskmlp import TabularClassifier, TabularRegressor
from briskmlp._model.encoder import Encoder
from briskmlp._model.ensemble import Ensemble, embedding_for
from briskmlp._model.model import Model
from briskmlp._model.target import ClassTarget
from briskmlp._network.architecture import Architecture, Embedding
from briskmlp._table.schema import Schema
from briskmlp._training.fit import Fitted
from tests.network.cases import random_network
from tests.tables import schema_of, table_of

THREE_CLASSES = ClassTarget(np.array(["high", "low", "mid"], object))


def dirty_table(rows, seed, wild=False):
    """`wild` adds what only prediction meets: new levels, far values, gaps in every column."""
    rng = np.random.default_rng(seed)
    spread = 10 ** rng.uniform(0, 6, rows) if wild else 1
    seconds = rng.integers(-(10**9), 2 * 10**9, rows) * (2 if wild else 1)
    frame = pl.DataFrame(
        {
            "plain": rng.normal(size=rows) * spread,
            "tiny": rng.normal(size=rows) * 1e-30 * spread,
            "huge": rng.lognormal(size=rows) * 1e30 * spread,
            "offset": 1e12 + rng.normal(size=rows),
            "count": rng.poisson(2, rows),
            "switch": rng.integers(2, size=rows) * 2.5,
            "constant": np.ones(rows),
            "flag": rng.random(rows) < 0.4,
            "colour": rng.choice(["red", "green", "bleu foncé"] + ["new"] * wild, rows),
            "town": [f"town {i}" for i in rng.zipf(1.4, rows) % (90 if wild else 40)],
            "moment": (seconds * 10**6 + rng.integers(10**6, size=rows)).astype("M8[us]"),
            "day": (seconds // 86400).astype("M8[D]"),
            "clock": [dt.time(s % 24, s % 59) for s in seconds.tolist()],
        }
    )
    gappy = frame.columns if wild else ["plain", "colour", "moment"]
    return frame.with_columns(
        pl.when(pl.Series(rng.random(rows) > 0.15)).then(pl.col(name)).alias(name) for name in gappy
    )


def varied_members(encoder, target, activation="relu"):
    """With and without waves, ramps, gains, hidden layers and an embedding."""
    whole = embedding_for(encoder, 3, True)
    some_bins = tuple(bins * (index % 2) for index, bins in enumerate(whole.bins))
    embeddings = [
        (whole, (9, 5), True),
        (embedding_for(encoder, 0, False), (4,), False),
        (Embedding(some_bins, whole.levels, 2, one_hot_limit=2), (), True),
    ]
    members = [
        Architecture((e.width, *hidden, target.n_outputs), activation, target.loss.output, gains, e)
        for e, hidden, gains in embeddings
    ]
    if max(whole.levels, default=0) < 100:
        members.append(
            Architecture((whole.n_columns, 3, target.n_outputs), "tanh", target.loss.output)
        )
    return members


def untrained(frame, target=THREE_CLASSES, activation="relu", columns=None):
    with warnings.catch_warnings(action="ignore"):
        schema = Schema(tuple(columns)) if columns else schema_of(frame)
        encoder = Encoder.fit(schema, table_of(frame, schema))
    rng = np.random.default_rng(0)
    members = varied_members(encoder, target, activation)
    networks = tuple(random_network(member, rng, np.float32) for member in members)
    shares = tuple(rng.dirichlet([5] * len(networks)).tolist())
    estimator = TabularClassifier() if isinstance(target, ClassTarget) else TabularRegressor()
    model = Model(schema, Ensemble(encoder, networks, shares), target)
    estimator._publish(Fitted(model, [1.0, 0.5], [1.0, np.inf]))
    return estimator


def answers(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)
