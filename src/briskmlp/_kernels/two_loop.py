"""L-BFGS's two-loop recursion. In NumPy, its calls would cost more than a small gradient does."""

from typing import Any

from .compiler.arithmetic import total
from .compiler.frontend import inlined
from .compiler.values import Span, lanes, load, store
from .compiling import EntryPoint
from .sparse import add_scaled

PADDING = 32  # a row's length is a multiple of this, and so of the numbers that a turn takes
_VECTORS = 4  # in a turn: enough sums to hide the latency of an addition


@inlined
def _dot(left: Span, right: Span, size: int) -> float:
    count = _VECTORS * lanes(left)
    sums = load(left, count).like(0.0)
    for i in range(0, size, count):
        sums += load(left + i, count) * load(right + i, count)
    return total(sums)


@EntryPoint
def two_loop(
    steps: Any,  # (pairs, size): s, with pair number n in row n % pairs
    changes: Any,  # likewise y
    curvatures: Any,  # (pairs,): s · y
    counter: Any,  # (1,): the pairs so far
    vector: Any,  # (size,): g, which becomes -H g
    alphas: Any,  # (pairs,) scratch
) -> None:
    (pairs, size), count = steps.shape, counter[0]
    oldest, scale, vectors = max(0, count - pairs), 1.0, size // lanes(vector)
    for number in range(count - 1, oldest - 1, -1):
        row = number % pairs
        alphas[row] = _dot(steps + row * size, vector, size) / curvatures[row]
        add_scaled(vector, changes + row * size, -alphas[row], vectors)
        if number == count - 1:
            scale = curvatures[row] / _dot(changes + row * size, changes + row * size, size)
    for i in range(0, size, lanes(vector)):
        store(vector + i, load(vector + i) * -scale)
    for number in range(oldest, count):
        row = number % pairs
        beta = _dot(changes + row * size, vector, size) / curvatures[row]
        add_scaled(vector, steps + row * size, -alphas[row] - beta, vectors)
