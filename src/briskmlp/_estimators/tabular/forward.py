"""Running an ensemble's networks on the kernels."""

import weakref

import numpy as np

from ..._arrays import Array
from ..._engine.engine import Engine
from ..._engine.prediction import predict
from ..._engine.rows import Rows
from ..._model.ensemble import Ensemble

_FEW_ROWS = 64  # for which building the engines would cost more than running them
# An ensemble's engines that no thread is using. They are no part of an estimator, or of its pickle.
_idle: "weakref.WeakKeyDictionary[Ensemble, list[list[Engine]]]" = weakref.WeakKeyDictionary()


def kernel_forward(n_jobs: int | None, ensemble: Ensemble, x: Array) -> Array:
    """With its first argument given, an `ensemble.Forward`."""
    mean = np.zeros((len(x), ensemble.networks[0].architecture.widths[-1]))
    if len(x) > _FEW_ROWS:
        for network, share in zip(ensemble.networks, ensemble.shares, strict=True):
            mean += np.float64(share) * predict(network, x, n_jobs=n_jobs)
        return mean
    idle = _idle.setdefault(ensemble, [])
    try:
        engines = idle.pop()
    except IndexError:
        engines = [Engine(network) for network in ensemble.networks]
    rows, order = Rows.of(x, dtype=np.float32), np.arange(len(x))
    for engine, share in zip(engines, ensemble.shares, strict=True):
        mean += np.float64(share) * engine.predict(rows, order)
    idle.append(engines)
    return mean
