"""The first layer on CSR rows, which are never made dense."""

from typing import NamedTuple

from .bridge import lanes, load, repeat, store
from .compiling import inlined, kernel
from .records import Record
from .values import Grid, Span


class SparseRows(NamedTuple):
    values: Span
    columns: Span
    starts: Span


@inlined
def _add_scaled(out: Span, source: Span, factor: float, vectors: int) -> None:
    scale = repeat(out, factor)
    for offset in range(0, vectors * lanes(out), lanes(out)):
        store(out + offset, load(source + offset) * scale + load(out + offset))


@kernel
def sparse_forward(
    stages: Record, parameters: Span, work: Span, x: SparseRows, order: Span, first: int, rows: int
) -> None:
    """a = x W + b; or, with no hidden layer, z without its bias."""
    stage, step = stages[1], lanes(work)
    weights, down, vectors = parameters + stage.weights, stage.down, stage.vectors
    for row in range(rows):
        start, stop = x.starts[order[row]], x.starts[order[row] + 1]
        if len(stages) == 2:
            for unit in range(stage.width):
                z = 0.0
                for entry in range(start, stop):
                    z += x.values[entry] * weights[unit * down + x.columns[entry]]
                work[stage.values + unit * stage.stride + first + row] = z
            continue
        out = work + (stage.values + (first + row) * stage.stride)
        for unit in range(0, vectors * step, step):
            store(out + unit, load(parameters + (stage.biases + unit)))
        for entry in range(start, stop):
            _add_scaled(out, weights + x.columns[entry] * down, x.values[entry], vectors)


@kernel
def sparse_gradient(
    stages: Record, task: Record, work: Span, out: Grid, x: SparseRows, order: Span, rows: int
) -> None:
    """Add xᵀ e to `out`. A run is one input's weights; with no hidden layer, one unit's."""
    stage = stages[1]
    errors, stride, first, runs = work + stage.errors, stage.stride, task.first, task.runs
    for row in range(rows):
        for entry in range(x.starts[order[row]], x.starts[order[row] + 1]):
            column, value = x.columns[entry], x.values[entry]
            if len(stages) == 2:
                for run in range(runs):
                    delta = errors[(task.unit + run) * stride + row]
                    out.start[run * out.down + column] += value * delta
            elif first <= column < first + runs:
                run_start = out.start + (column - first) * out.down
                _add_scaled(run_start, errors + row * stride, value, task.length)
