"""Running an ensemble's networks on the kernels."""

import weakref

import numpy as np

from .._arrays import Array
from .._engine.engine import Engine
from .._engine.prediction import predict
from .._engine.rows import Rows
from .._model.ensemble import Ensemble

_FEW_ROWS = 64  # for which building the engines would cost more than running them
# An ensemble's engines that no thread is using. They are no part of an estimator, or of its pickle.
_idle: "weakref.WeakKeyDictionary[Ensemble, list[_Engines]]" = weakref.WeakKeyDictionary()


def kernel_forward(n_jobs: int | None, ensemble: Ensemble, x: Array) -> Array:
    """With its first argument given, an `ensemble.Forward`. A row has the same bits in any call."""
    if len(x) > _FEW_ROWS:
        mean = np.zeros((len(x), ensemble.networks[0].architecture.widths[-1]))
        for network, share in zip(ensemble.networks, ensemble.shares, strict=True):
            mean += np.float64(share) * predict(network, x, n_jobs=n_jobs)
        return mean
    idle = _idle.setdefault(ensemble, [])
    try:
        engines = idle.pop()
    except IndexError:
        engines = _Engines(ensemble)
    mean = engines.mean(x)
    idle.append(engines)
    return mean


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
        if len(x) == 1:
            self._row[:], outputs = x, self._outputs
            for call in self._calls:
                call()
        else:
            rows, order = Rows.of(x, dtype=np.float32), np.arange(len(x))
            outputs = np.array([engine.predict(rows, order) for engine in self._engines])
        return np.add.accumulate(self._shares * outputs)[-1]  # `sum` would add in another order
