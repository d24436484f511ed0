"""Full-batch training by SciPy's L-BFGS-B, on gradients from the kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.optimize

from .._network.architecture import Array, from_vector, to_vector
from .._network.engine import Engine
from .._network.rows import Rows
from .._network.threads import serial_blas, sharing_cores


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
    architecture = engine.architecture
    accepted = to_vector(architecture, engine.network().parameters).astype(np.float64)

    def objective(vector: Array) -> tuple[float, Array]:
        engine.load(from_vector(architecture, vector))
        losses, gradients = engine.gradient(rows, order)
        return data_scale * losses.data + losses.penalty, to_vector(architecture, gradients)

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
        engine.load(from_vector(architecture, accepted))
    return result
