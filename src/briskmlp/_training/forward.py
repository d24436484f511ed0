"""Running an ensemble's networks on the kernels."""

import functools
import operator
import weakref
from collections.abc import Iterable

import numpy as np

from .._arrays import Array
from .._engine.engine import Engine
from .._engine.prediction import predict, useful_threads
from .._engine.rows import Rows
from .._model.ensemble import Ensemble

_FEW_ROWS = 64  # for which kept engines are used, however large the networks
# An ensemble's engines that no thread is using. They are no part of an estimator, or of its pickle.
_idle: "weakref.WeakKeyDictionary[Ensemble, list[_Engines]]" = weakref.WeakKeyDictionary()


def kernel_forward(n_jobs: int | None, ensemble: Ensemble, x: Array) -> Array:
    """With its first argument given, an `ensemble.Forward`. A row has the same bits in any call."""
    if len(x) > _FEW_ROWS and any(useful_threads(own, len(x)) > 1 for own in ensemble.networks):
        outputs = (predict(network, x, n_jobs=n_jobs) for network in ensemble.networks)
        return _weighted_sum(ensemble.shares, outputs)
    idle = _idle.setdefault(ensemble, [])
    try:
        engines = idle.pop()
    except IndexError:
        engines = _Engines(ensemble)
    mean = engines.mean(x)
    idle.append(engines)
    return mean


def _weighted_sum(shares: Iterable[float], outputs: Iterable[Array]) -> Array:
    terms = (np.float64(share) * own for share, own in zip(shares, outputs, strict=True))
    return functools.reduce(operator.iadd, terms)


class _Engines:
    """An engine for each network, and its call for one row. One thread may use them at a time."""

    def __init__(self, ensemble: Ensemble) -> None:
        shape = ensemble.networks[0].architecture
        self._engines = [Engine(network) for network in ensemble.networks]
        self._shares = np.array(ensemble.shares, np.float64)[:, None, None]
        self._row = np.zeros((1, shape.n_columns), np.float32)
        self._outputs = np.zeros((len(self._engines), 1, shape.widths[-1]), np.float32)
        self._calls = [
            engine.bound_predict(self._row, out)
            for engine, out in zip(self._engines, self._outputs, strict=True)
        ]

    def mean(self, x: Array) -> Array:
        if len(x) != 1:
            rows, order = Rows.of(x, dtype=np.float32), np.arange(len(x))
            outputs = (engine.predict(rows, order) for engine in self._engines)
            return _weighted_sum(self._shares.flat, outputs)
        self._row[:] = x
        for call in self._calls:
            call()
        return np.add.accumulate(self._shares * self._outputs)[-1]  # `sum` adds in another order
