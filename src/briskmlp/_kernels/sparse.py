"""The first layer on CSR rows, which are never made dense."""

from .compiler.frontend import inlined, kernel
from .compiler.values import Grid, Span, lanes, load, repeat, store
from .records import Examples, Record


@inlined
def add_scaled(out: Span, source: Span, factor: float, vectors: int) -> None:
    scale = repeat(out, factor)
    for offset in range(0, vectors * lanes(out), lanes(out)):
        store(out + offset, load(source + offset) * scale + load(out + offset))


@kernel
def sparse_forward(
    stages: Record, parameters: Span, work: Span, data: Examples, order: Span, first: int, rows: int
) -> None:
    """a = x W + b; or, with no hidden layer, z without its bias."""
    stage, step = stages[1], lanes(work)
    weights, down, vectors = parameters + stage.weights, stage.down, stage.vectors
    for row in range(rows):
        start, stop = data.x_starts[order[row]], data.x_starts[order[row] + 1]
        if len(stages) == 2:
            for unit in range(stage.width):
                z = 0.0
                for entry in range(start, stop):
                    z += data.x[entry] * weights[unit * down + data.x_columns[entry]]
                work[stage.values + unit * stage.stride + first + row] = z
            continue
        out = work + (stage.values + (first + row) * stage.stride)
        for unit in range(0, vectors * step, step):
            store(out + unit, load(parameters + (stage.biases + unit)))
        for entry in range(start, stop):
            add_scaled(out, weights + data.x_columns[entry] * down, data.x[entry], vectors)


@kernel
def sparse_gradient(
    stages: Record, task: Record, work: Span, out: Grid, data: Examples, order: Span, rows: int
) -> None:
    """Add xᵀ e to `out`. A run is one input's weights; with no hidden layer, one unit's."""
    stage = stages[1]
    errors, stride, first, runs = work + stage.errors, stage.stride, task.first, task.runs
    for row in range(rows):
        for entry in range(data.x_starts[order[row]], data.x_starts[order[row] + 1]):
            column, value = data.x_columns[entry], data.x[entry]
            if len(stages) == 2:
                for run in range(runs):
                    delta = errors[(task.unit + run) * stride + row]
                    out.start[run * out.down + column] += value * delta
            elif column >= first and column < first + runs:
                run_start = out.start + (column - first) * out.down
                add_scaled(run_start, errors + row * stride, value, task.length)
