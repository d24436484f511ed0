"""Running an ensemble's networks on the kernels."""

import collections
import contextlib
import itertools
import math
import weakref

import numpy as np

from .._arrays import Array
from .._engine.engine import Engine
from .._engine.prediction import useful_threads
from .._engine.rows import Rows
from .._engine.thread_pool import run_together
from .._engine.threads import fair_share, sharing_cores
from .._model.ensemble import Ensemble

_BLOCK_OUTPUTS = 1 << 19  # of all networks, held at a time
_BLOCK_ROWS = 8192  # for each thread, which bounds the wait for Ctrl-C
_JOBS_FOR_A_THREAD = 4  # so that threads finish at about the same time
# An ensemble's engines that no thread is using. They are no part of an estimator, or of its pickle.
_idle: "weakref.WeakKeyDictionary[Ensemble, list[_Engines]]" = weakref.WeakKeyDictionary()


def kernel_forward(n_jobs: int | None, ensemble: Ensemble, x: Array) -> Array:
    """With its first argument given, an `ensemble.Forward`. A row has the same bits in any call."""
    idle = _idle.setdefault(ensemble, [])
    try:
        engines = idle.pop()
    except IndexError:
        engines = _Engines(ensemble)
    mean = engines.mean_of_one(x) if len(x) == 1 else engines.mean(x, n_jobs)
    idle.append(engines)
    return mean


class _Engines:
    """An engine for each network, and its call for one row. They serve one caller at a time."""

    def __init__(self, ensemble: Ensemble) -> None:
        shape = ensemble.networks[0].architecture
        self._engines = [Engine(network) for network in ensemble.networks]
        self._largest = max(ensemble.networks, key=lambda each: each.architecture.n_parameters)
        self._shares = np.array(ensemble.shares, np.float64)[:, None, None]
        self._row = np.zeros((1, shape.n_columns), np.float32)
        self._outputs = np.zeros((len(self._engines), 1, shape.widths[-1]), np.float32)
        self._calls = [
            engine.bound_predict(self._row, out)
            for engine, out in zip(self._engines, self._outputs, strict=True)
        ]

    def mean(self, x: Array, n_jobs: int | None) -> Array:
        count, _, outputs = self._outputs.shape
        mean, wanted = np.zeros((len(x), outputs)), useful_threads(self._largest, count * len(x))
        with sharing_cores() if wanted > 1 else contextlib.nullcontext():
            threads = min(fair_share(n_jobs), wanted) if wanted > 1 else 1
            step = threads * min(max(_BLOCK_OUTPUTS // (count * outputs), 256), _BLOCK_ROWS)
            for start in range(0, len(x), step):
                block = slice(start, start + step)
                for share, own in zip(
                    self._shares.flat, self._each(x[block], threads), strict=True
                ):
                    mean[block] += share * own
        return mean

    def _each(self, x: Array, threads: int) -> Array:
        """Each network's outputs. Threads share out the networks and, if few, their rows too."""
        rows, count = Rows.of(x, dtype=np.float32), len(self._engines)
        outputs = np.empty((count, len(x), self._outputs.shape[2]), np.float32)
        parts = min(threads, math.ceil(_JOBS_FOR_A_THREAD * threads / count))
        size, places = math.ceil(len(x) / parts), np.arange(len(x))
        jobs = itertools.product(zip(self._engines, outputs, strict=True), range(parts))
        # Buffers are kept only for few rows, where making them would be much of the work.
        caller = 0 if parts == 1 and useful_threads(self._largest, len(x)) <= 1 else None

        def work() -> None:
            for (engine, out), part in jobs:  # shared, so a free thread takes the next
                own = slice(part * size, (part + 1) * size)
                engine.predict(rows, places[own], out=out[own], caller=caller)

        def drop_jobs() -> None:
            collections.deque(jobs, 0)

        run_together([work] * threads, abandon=drop_jobs)
        return outputs

    def mean_of_one(self, x: Array) -> Array:
        self._row[:] = x
        for call in self._calls:
            call()
        return np.add.accumulate(self._shares * self._outputs)[-1]  # `sum` adds in another order
