"""Full-batch training by SciPy's L-BFGS-B, on gradients from the kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.optimize

from .._arrays import Array
from .._engine.engine import Engine
from .._engine.rows import Rows
from .._engine.threads import serial_blas, sharing_cores


def minimise(
    engine: Engine,
    rows: Rows,
    order: Array,
    data_scale: float,
    options: dict[str, float],
    monitor: Callable[[float], bool],
) -> Any:
    """SciPy's result. However the run ends, the engine holds the last accepted point.

    `data_scale` multiplies the data's share of the objective, but not of its gradient.
    """
    flat, positions = engine.flat, engine.positions()
    accepted = flat[positions].astype(np.float64)

    def objective(vector: Array) -> tuple[float, Array]:
        flat[positions] = vector
        losses, gradient = engine.gradient(rows, order)
        return data_scale * losses.data + losses.penalty, gradient.take(positions)

    def accept(intermediate_result: Any) -> None:
        accepted[:] = intermediate_result.x
        if monitor(float(intermediate_result.fun)):
            raise StopIteration

    try:
        with sharing_cores(), serial_blas(), np.errstate(over="ignore"):
            result = scipy.optimize.minimize(
                objective,
                accepted.copy(),
                method="L-BFGS-B",
                jac=True,
                callback=accept,
                options=options,
            )
        accepted[:] = result.x
    finally:
        flat[positions] = accepted
    return result
